"""When a workspace's pod is replaced."""

import pytest

from ebbtide.controllers.workspace.decide import decide
from ebbtide.hosts.settings import AllSettings
from ebbtide.resources import names
from tests.controllers.workspace.builders import (
    ASSIGNED,
    BAD_IMAGE,
    HOLDS_STATE,
    NEW_IMAGE,
    STATUS,
    children_of,
    observed,
    plan_for,
    pod_of,
)
from tests.support.builders import body_of, holding, steps, update, workspace


def test_a_change_of_source_or_config_keeps_the_pod():
    changed = {"local": {"dir": "/p"}, "stacks": [{"name": "dev", "config": [{"key": "k", "value": 1}]}]}
    assert steps(plan_for(workspace(changed))) == [STATUS]


def test_a_new_image_replaces_the_pod_unless_it_has_a_run_or_the_only_state():
    assert "apply StatefulSet" in steps(plan_for(workspace(NEW_IMAGE)))
    assert "apply StatefulSet" not in steps(plan_for(workspace(NEW_IMAGE, **ASSIGNED), update("running")))
    guarded = plan_for(workspace(NEW_IMAGE, **HOLDS_STATE))
    assert (steps(guarded), holding(body_of(guarded, STATUS))) == ([STATUS], {"Stalled": "StateAtRisk"})


@pytest.mark.parametrize(("metadata", "deleted"), [({}, True), (HOLDS_STATE, False)])
def test_a_broken_outdated_pod_is_deleted_unless_it_has_the_only_state(metadata, deleted):
    outdated = pod_of(children_of(workspace()).stateful_set, BAD_IMAGE, annotations={names.REVISION_HASH: "old"})
    assert ("delete Pod" in steps(plan_for(workspace(**metadata), pod=outdated))) == deleted


@pytest.mark.parametrize(("spec", "runs"), [({}, True), (NEW_IMAGE, False)])
def test_a_pod_with_the_only_state_goes_on_working_after_an_upgrade_but_not_after_the_users_change(spec, runs):
    plan = decide(observed(workspace(spec, **HOLDS_STATE), update()), AllSettings(workspace_image="next"))
    assert "apply StatefulSet" not in steps(plan)
    assert ("patch Workspace" in steps(plan), "Ready" in holding(body_of(plan, STATUS))) == (runs, runs)
