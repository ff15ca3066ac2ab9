"""The children and the status that a Workspace gets."""

import pytest

from ebbtide.common.times import format_time
from ebbtide.controllers.workspace.decide import QUIET_START
from ebbtide.controllers.workspace.observed import Children
from ebbtide.kube.kinds import SERVICE
from ebbtide.kube.view import View
from tests.controllers.workspace.builders import (
    BAD_IMAGE,
    READY,
    STATUS,
    children_of,
    first_plan,
    plan_for,
)
from tests.support.builders import NOW, body_of, condition, holding, meta, steps, update, workspace

THEIRS = View(SERVICE.new(meta("app-workspace")), SERVICE)


def test_a_new_workspace_gets_its_rights_before_its_pod():
    made = [f"apply {kind}" for kind in ("ServiceAccount", "Role", "RoleBinding", "StatefulSet")]
    assert steps(first_plan(workspace())) == [*made, STATUS]


def test_a_service_is_made_on_request_and_then_stays():
    asking = workspace({"serviceTemplate": {}})
    assert body_of(first_plan(asking), "apply Service")["spec"]["clusterIP"] == "None"
    assert steps(plan_for(workspace(), children=children_of(asking))) == [STATUS]


@pytest.mark.parametrize("pod_status", [READY, BAD_IMAGE, {}])
def test_a_settled_workspace_costs_no_write_whether_or_not_it_is_ready(pod_status):
    status = body_of(plan_for(workspace(), pod_status=pod_status), STATUS)
    second = plan_for(workspace() | {"status": status}, pod_status=pod_status, now=NOW + 60)
    assert (steps(second), second.events, "Ready" in holding(status)) == ([], [], pod_status == READY)


@pytest.mark.parametrize(
    ("spec", "found", "stalled", "words"),
    [
        ({}, {"pod_status": BAD_IMAGE}, "ImagePullBackOff", "no such image"),
        ({}, {"pod_status": {"conditions": [condition("PodScheduled", False, message="no cpu")]}}, None, "no cpu"),
        ({}, {"pod_status": {"phase": "Failed", "reason": "Evicted"}}, None, "Evicted"),
        ({}, {"pod": None, "pod_refusal": "exceeded quota"}, "FailedCreate", "exceeded quota"),
        ({"serviceTemplate": {}}, {"children": Children(service=THEIRS)}, "NameConflict", "Service/team/app-workspace"),
        ({"flux": {"url": "x"}}, {}, "SpecInvalid", "spec.flux"),
        ({"podTemplate": {"spec": {"containers": None}}}, {}, "SpecInvalid", "pulumi cannot be removed"),
    ],
)
def test_the_status_says_why_there_is_no_ready_pod_and_nothing_is_assigned(spec, found, stalled, words):
    plan = plan_for(workspace(spec), update(), **found)
    status = body_of(plan, STATUS)
    assert (steps(plan), holding(status)) == ([STATUS, "status Update"], {"Stalled": stalled} if stalled else {})
    assert words in status["conditions"][0]["message"]


@pytest.mark.parametrize(
    ("age", "pod_status", "writes"),
    [(0, {}, []), (QUIET_START, {}, [STATUS]), (0, BAD_IMAGE, [STATUS]), (0, READY, [STATUS])],
)
def test_a_new_workspace_reports_only_a_start_that_is_slow_has_failed_or_is_over(age, pod_status, writes):
    stored = workspace(creationTimestamp=format_time(NOW - age))
    assert steps(plan_for(stored, pod_status=pod_status)) == writes
