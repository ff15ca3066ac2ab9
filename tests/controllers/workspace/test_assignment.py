"""Which Update has the workspace, and for how long."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.resources import names
from tests.controllers.workspace.builders import (
    ASSIGNED,
    BAD_IMAGE,
    NEW_IMAGE,
    READY,
    STATUS,
    plan_for,
)
from tests.support.builders import DELETING, body_of, holding, steps, update, workspace


@pytest.mark.parametrize(
    "first",
    [
        update(**DELETING),
        update("UpdateFailed"),
        update(spec={"workspaceName": "other"}),
        update(spec={"ttlAfterCompleted": "soon"}),
        update(annotations={names.PINNED_TO: "uid-app/0"}),
        update(name="app-unwanted", annotations={names.PINNED_TO: "uid-app/1"}),
    ],
)
def test_the_oldest_update_that_may_run_is_assigned_after_its_rights_exist(first):
    plan = plan_for(workspace(), first, update(name="app-2"), update(name="app-3"), wanted_by_stack="app-1")
    assert body_of(plan, "patch Workspace")["metadata"]["annotations"][names.ASSIGNMENT] == "app-2/uid-pod"
    assert steps(plan)[-2:] == ["patch Workspace", STATUS]
    assert "apply Role" in steps(plan)


@given(st.sampled_from(["waiting", "running"]), st.sampled_from([{}, NEW_IMAGE, {"flux": {"url": "x"}}]), st.booleans())
def test_an_assignment_and_its_pod_stand_until_the_update_is_complete(phase, spec, deleting):
    stored = workspace(spec, **ASSIGNED, **(DELETING if deleting else {}))
    plan = plan_for(stored, update(name="app-0"), update(phase))
    assert not {"patch Workspace", "apply StatefulSet", "delete Pod"} & set(steps(plan))


@pytest.mark.parametrize("metadata", [{}, DELETING])
def test_a_complete_update_frees_the_workspace(metadata):
    freed = body_of(plan_for(workspace(**ASSIGNED, **metadata), update("UpdateFailed")), "patch Workspace")["metadata"]
    assert (freed["annotations"][names.ASSIGNMENT], freed["finalizers"]) == (None, [])


@pytest.mark.parametrize(("metadata", "pod_status"), [(DELETING, READY), ({}, BAD_IMAGE)])
def test_an_assigned_update_that_can_no_longer_start_is_canceled(metadata, pod_status):
    plan = plan_for(workspace(**ASSIGNED, **metadata), update(), pod_status=pod_status)
    assert (holding(body_of(plan, "status Update"))["Failed"], plan.again) == ("Canceled", True)
