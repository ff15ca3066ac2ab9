"""When a workspace's pod grows, shrinks or is made anew."""

from dataclasses import replace

import pytest

from ebbtide.controllers.workspace.decide import decide
from ebbtide.controllers.workspace.pod.view import PodView
from ebbtide.kube.errors import ApiError
from ebbtide.kube.merge import merge
from ebbtide.pods import specs
from ebbtide.resources import names
from ebbtide.resources.workspace.view import WorkspaceView
from tests.controllers.workspace.builders import (
    SETTINGS,
    first_plan,
    main_is,
    observed,
)
from tests.support.builders import NOW, body_of, condition, holding, steps, update, workspace

IDLE, LARGE = {"cpu": "100m", "memory": "64Mi"}, {"cpu": "500m", "memory": "1Gi"}
WANTED = {names.RUN_REQUESTS: "cpu=500m,memory=1Gi"}
MADE_LARGE = WANTED | {names.POD_SIZE: "cpu=500m,memory=1Gi;"}
NO_ROOM = [condition("PodResizePending", reason="Infeasible")]


def sized(annotations, *updates, has=IDLE, granted=None, states=(), can_resize=True):
    """A Workspace with the children that it asks for, and a ready pod that `has` these requests."""
    made_for = WANTED | {names.POD_SIZE: annotations[names.POD_SIZE]} if names.POD_SIZE in annotations else {}
    status = {"conditions": [condition("Ready"), *states]} | main_is(resources={"requests": granted or has})
    stored = workspace(annotations=annotations)
    found = observed(stored, *updates, pod_status=status, made_for=workspace(annotations=made_for))
    patch = {"spec": {"containers": [{"name": "pulumi", "resources": {"requests": has}}]}}
    return replace(found, pod=PodView(merge(found.pod.raw, patch)), can_resize=can_resize)


def effects(plan):
    found = []
    for write in plan.writes:
        annotations = write.body.get("metadata", {}).get("annotations", {}) if write.verb == "patch" else {}
        found += [specs.main_container(write.body["spec"])["resources"]["requests"]] if write.verb == "resize" else []
        found += ["new pod"] * (names.POD_SIZE in annotations) + ["run"] * bool(annotations.get(names.ASSIGNMENT))
    return found


HAS_STATE, RAN = {names.STATE_ON_POD: "uid-pod"}, {names.ASSIGNMENT: "app-1/uid-pod"}


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        pytest.param(sized(WANTED, update()), [LARGE], id="grows first"),
        pytest.param(sized(WANTED, update(), has=LARGE, granted=IDLE), [], id="awaits the kubelet"),
        pytest.param(sized(WANTED, update(), has=LARGE), ["run"], id="then runs"),
        pytest.param(sized(WANTED | RAN, update("running"), has=LARGE), [], id="stays large"),
        pytest.param(sized(WANTED | RAN, update("UpdateFailed"), has=LARGE), [IDLE], id="shrinks after"),
        pytest.param(
            sized(WANTED | RAN, update("UpdateFailed"), update(name="b"), has=LARGE), ["run"], id="not between"
        ),
        pytest.param(sized(WANTED), [], id="at rest"),
        pytest.param(sized(MADE_LARGE, update(), has=LARGE, granted=IDLE, states=NO_ROOM), ["new pod"], id="no room"),
        pytest.param(sized(WANTED | HAS_STATE, update(), has=LARGE, granted=IDLE, states=NO_ROOM), ["run"], id="state"),
        pytest.param(sized(WANTED, update(), can_resize=False), ["new pod"], id="old cluster"),
        pytest.param(sized(MADE_LARGE, update(), has=LARGE, can_resize=False), ["run"], id="old cluster, made large"),
        pytest.param(sized(WANTED | HAS_STATE, update(), can_resize=False), ["run"], id="old cluster, state"),
        pytest.param(sized(WANTED | RAN, update("running"), can_resize=False), [], id="old cluster, busy"),
        pytest.param(replace(sized(WANTED), pod=None), ["new pod"], id="no pod yet"),
        pytest.param(
            sized({names.POD_SIZE: MADE_LARGE[names.POD_SIZE]}, can_resize=None), ["new pod"], id="turned off"
        ),
    ],
)
def test_the_pod_is_large_for_a_run_alone_and_is_never_replaced_under_a_run_or_state(found, expected):
    assert effects(decide(found, SETTINGS)) == expected


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, LARGE),
        ({"resources": {"requests": {"memory": "100Mi"}}}, {"cpu": "500m", "memory": "100Mi"}),
        ({"resources": {"limits": {"memory": "512Mi"}}}, {"cpu": "500m", "memory": "512Mi"}),
        (
            {"podTemplate": {"spec": {"containers": [{"name": "pulumi", "resources": {"requests": {"cpu": "2"}}}]}}},
            {"cpu": "2", "memory": "1Gi"},
        ),
    ],
)
def test_explicit_requests_and_limits_win(spec, expected):
    made = body_of(first_plan(workspace(spec, annotations=MADE_LARGE)), "apply StatefulSet")
    assert specs.main_container(made["spec"]["template"]["spec"])["resources"]["requests"] == expected


def test_a_new_pod_that_gets_no_run_shrinks_after_a_minute():
    waiting = decide(found := sized(MADE_LARGE, has=LARGE), SETTINGS)
    assert (effects(waiting), waiting.requeue_at) == ([], NOW + 60)
    assert "Enlarged" in holding(body_of(waiting, "status Workspace"))
    assert effects(decide(replace(found, now=NOW + 60), SETTINGS)) == [IDLE]


def test_a_resize_that_is_refused_does_not_hold_the_run_up():
    plan = decide(sized(WANTED, update()), SETTINGS)
    instead = plan.if_refused(plan.writes[0], ApiError(403, "exceeded quota"))
    assert (effects(instead), [event.reason for event in instead.events]) == (["run"], ["ResizeRefused"])
    assert "resize Pod" not in steps(instead)


def test_a_large_pod_that_is_refused_is_made_at_the_idle_size_and_not_tried_again():
    refused = replace(sized(MADE_LARGE), pod=None, pod_refusal="exceeded quota")
    annotations = WANTED | body_of(decide(refused, SETTINGS), "patch Workspace")["metadata"]["annotations"]
    made = body_of(
        decide(replace(refused, workspace=WorkspaceView(workspace(annotations=annotations))), SETTINGS),
        "apply StatefulSet",
    )
    assert specs.main_container(made["spec"]["template"]["spec"])["resources"]["requests"] == IDLE
    for more in ({"can_resize": False}, {"has": LARGE, "granted": IDLE, "states": NO_ROOM}):
        assert effects(decide(sized(annotations, update(), **more), SETTINGS)) == ["run"]
