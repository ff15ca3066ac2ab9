"""When a workspace's pod grows, shrinks or is made anew."""

from dataclasses import replace

import pytest

from ebbtide.controllers.workspace.decide import decide
from ebbtide.controllers.workspace.observe import Seen
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import POD, STATEFUL_SET
from ebbtide.kube.merge import merge
from ebbtide.pods import specs
from ebbtide.resources import names
from tests.support.builders import NOW, body_of, condition, holding, meta, steps, update, with_meta, workspace

IDLE, LARGE = {"cpu": "100m", "memory": "64Mi"}, {"cpu": "500m", "memory": "1Gi"}
WANTED = {names.RUN_REQUESTS: "cpu=500m,memory=1Gi"}
MADE_LARGE = WANTED | {names.POD_SIZE: "cpu=500m,memory=1Gi;"}
NO_ROOM = [condition("PodResizePending", reason="Infeasible")]


def see(notes, *updates, has=IDLE, granted=None, states=(), can_resize=True, spec=None):
    """A Workspace with the children that it asks for, and a ready pod that `has` these requests."""
    made_for = workspace(spec, annotations={key: notes[key] for key in notes.keys() & {names.POD_SIZE}})
    made_for["metadata"]["annotations"] |= WANTED if names.POD_SIZE in notes else {}
    made = [write for write in decide(Seen(NOW, made_for), AllSettings()).writes if write.verb == "apply"]
    live = {w.ref.kind: with_meta(w.body, **meta(w.ref.name)) | {"status": {"observedGeneration": 1}} for w in made}
    template, owner = live[STATEFUL_SET]["spec"]["template"], STATEFUL_SET.owner_reference(live[STATEFUL_SET])
    pod = POD.new(
        template["metadata"] | meta("pod", ownerReferences=[owner]),
        spec=merge(template["spec"], {"containers": [{"name": "pulumi", "resources": {"requests": has}}]}),
        status={
            "conditions": [condition("Ready"), *states],
            "containerStatuses": [{"name": "pulumi", "resources": {"requests": granted or has}}],
        },
    )
    return Seen(NOW, workspace(spec, annotations=notes), live, list(updates), pod, can_resize=can_resize)


def effects(plan):
    found = []
    for write in plan.writes:
        notes = write.body.get("metadata", {}).get("annotations", {}) if write.verb == "patch" else {}
        found += [specs.main_container(write.body["spec"])["resources"]["requests"]] if write.verb == "resize" else []
        found += ["new pod"] * (names.POD_SIZE in notes) + ["run"] * bool(notes.get(names.ASSIGNMENT))
    return found


HAS_STATE, RAN = {names.STATE_ON_POD: "uid-pod"}, {names.ASSIGNMENT: "app-1/uid-pod"}


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        pytest.param(see(WANTED, update()), [LARGE], id="grows first"),
        pytest.param(see(WANTED, update(), has=LARGE, granted=IDLE), [], id="awaits the kubelet"),
        pytest.param(see(WANTED, update(), has=LARGE), ["run"], id="then runs"),
        pytest.param(see(WANTED | RAN, update("running"), has=LARGE), [], id="stays large"),
        pytest.param(see(WANTED | RAN, update("UpdateFailed"), has=LARGE), [IDLE], id="shrinks after"),
        pytest.param(see(WANTED | RAN, update("UpdateFailed"), update(name="b"), has=LARGE), ["run"], id="not between"),
        pytest.param(see(WANTED), [], id="at rest"),
        pytest.param(see(MADE_LARGE, update(), has=LARGE, granted=IDLE, states=NO_ROOM), ["new pod"], id="no room"),
        pytest.param(see(WANTED | HAS_STATE, update(), has=LARGE, granted=IDLE, states=NO_ROOM), ["run"], id="state"),
        pytest.param(see(WANTED, update(), can_resize=False), ["new pod"], id="old cluster"),
        pytest.param(see(MADE_LARGE, update(), has=LARGE, can_resize=False), ["run"], id="old cluster, made large"),
        pytest.param(see(WANTED | HAS_STATE, update(), can_resize=False), ["run"], id="old cluster, state"),
        pytest.param(see(WANTED | RAN, update("running"), can_resize=False), [], id="old cluster, busy"),
        pytest.param(replace(see(WANTED), pod=None), ["new pod"], id="no pod yet"),
        pytest.param(see({names.POD_SIZE: MADE_LARGE[names.POD_SIZE]}, can_resize=None), ["new pod"], id="turned off"),
    ],
)
def test_the_pod_is_large_for_a_run_alone_and_is_never_replaced_under_a_run_or_state(seen, expected):
    assert effects(decide(seen, AllSettings())) == expected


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
    made = body_of(decide(Seen(NOW, workspace(spec, annotations=MADE_LARGE)), AllSettings()), "apply StatefulSet")
    assert specs.main_container(made["spec"]["template"]["spec"])["resources"]["requests"] == expected


def test_a_new_pod_that_gets_no_run_shrinks_after_a_minute():
    waiting = decide(seen := see(MADE_LARGE, has=LARGE), AllSettings())
    assert (effects(waiting), waiting.requeue_at) == ([], NOW + 60)
    assert "Enlarged" in holding(body_of(waiting, "status Workspace"))
    assert effects(decide(replace(seen, now=NOW + 60), AllSettings())) == [IDLE]


def test_a_resize_that_is_refused_does_not_hold_the_run_up():
    plan = decide(see(WANTED, update()), AllSettings())
    instead = plan.if_refused(plan.writes[0], ApiError(403, "exceeded quota"))
    assert (effects(instead), [notice.reason for notice in instead.events]) == (["run"], ["ResizeRefused"])
    assert "resize Pod" not in steps(instead)


def test_a_large_pod_that_is_refused_is_made_at_the_idle_size_and_not_tried_again():
    refused = replace(see(MADE_LARGE), pod=None, pod_refusal="exceeded quota")
    notes = WANTED | body_of(decide(refused, AllSettings()), "patch Workspace")["metadata"]["annotations"]
    made = body_of(decide(replace(refused, workspace=workspace(annotations=notes)), AllSettings()), "apply StatefulSet")
    assert specs.main_container(made["spec"]["template"]["spec"])["resources"]["requests"] == IDLE
    for more in ({"can_resize": False}, {"has": LARGE, "granted": IDLE, "states": NO_ROOM}):
        assert effects(decide(see(notes, update(), **more), AllSettings())) == ["run"]
