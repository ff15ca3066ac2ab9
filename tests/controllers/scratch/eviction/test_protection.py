"""What keeps a pod from going."""

import pytest

from ebbtide.controllers.scratch.eviction import protection
from ebbtide.controllers.scratch.eviction.view import DisruptionBudgetView
from ebbtide.controllers.scratch.nodes.usage import PodUsage
from ebbtide.kube.conditions import Condition
from ebbtide.kube.merge import merge
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView
from tests.controllers.scratch.builders import with_status

READY, CLEAN, HOLDING = Condition("Ready", True, ""), runs.left_on_pod([]), runs.left_on_pod(["/share/state"])
AT_REST = with_status({}, READY, CLEAN, lastUpdate={"state": "succeeded"})
IDLE = with_status({"ownerReferences": [STACK.owner_reference(AT_REST)], "annotations": {names.APPLIED: "1"}}, READY)


def annotated(obj, key, value):
    return merge(obj, {"metadata": {"annotations": {key: value}}})


@pytest.mark.parametrize(
    ("workspace", "stack", "words"),
    [
        (None, None, "missing"),
        (annotated(IDLE, names.ASSIGNMENT, "run/pod"), AT_REST, "run in progress"),
        (IDLE, merge(AT_REST, {"status": {"currentUpdate": {"name": "run"}}}), "run in progress"),
        (annotated(IDLE, names.STATE_ON_POD, "pod"), AT_REST, "only copy"),
        (IDLE, with_status({}, READY, HOLDING), "only copy"),
        (IDLE, None, "no Stack"),
        (IDLE, merge(AT_REST, {"metadata": {"uid": "reborn"}}), "no Stack"),
        (IDLE, merge(AT_REST, {"status": {"lastUpdate": {"state": "failed"}}}), "debugging"),
        (IDLE, with_status({}, READY, lastUpdate={"state": "succeeded"}), "no run has shown"),
        (annotated(IDLE, names.APPLIED, None), AT_REST, "no run has shown"),
        (IDLE, annotated(AT_REST, names.KEEP, "true"), names.KEEP),
        (IDLE, annotated(AT_REST, names.SUSPEND, "True"), "not at rest"),
        (IDLE, merge(AT_REST, {"metadata": {"generation": 2}}), "not at rest"),
        (IDLE, merge(AT_REST, {"metadata": {"deletionTimestamp": "now"}}), "not at rest"),
    ],
)
def test_only_a_stacks_workspace_that_is_idle_and_known_to_hold_no_state_may_go(workspace, stack, words):
    assert protection.from_workspace(WorkspaceView(IDLE), StackView(AT_REST)) == ""
    assert words in protection.from_workspace(workspace and WorkspaceView(workspace), stack and StackView(stack))


PENDING = UpdateView({"metadata": {"generation": 1}})


def run(at, reason=runs.SUCCEEDED, *also):
    return PENDING.with_status(PENDING.status_complete(reason, "", at, also))


@pytest.mark.parametrize(
    ("updates", "words"),
    [
        ([run(1, runs.ABORTED), run(2, runs.SUCCEEDED, CLEAN), run(3, runs.DROPPED)], None),
        ([run(1, runs.SUCCEEDED, CLEAN), PENDING], "run in progress"),
        ([run(1, runs.SUCCEEDED, CLEAN), run(1, runs.ABORTED)], "debugging"),
        ([run(1, runs.SUCCEEDED, HOLDING)], "only copy"),
        ([run(1)], "no run has shown"),
    ],
)
def test_the_last_run_in_a_workspace_must_vouch_for_it(updates, words):
    assert words in protection.from_updates(updates) if words else not protection.from_updates(updates)


def budget(selector, allowed):
    return DisruptionBudgetView(with_status({}, disruptionsAllowed=allowed) | {"spec": {"selector": selector}})


@pytest.mark.parametrize(
    ("budgets", "protected"),
    [
        ([budget({}, 0)], True),
        ([budget({}, 1)], False),
        ([budget({}, 1), budget({"matchLabels": {"app": "db"}}, 1)], True),
        ([budget(None, 0), budget({"matchLabels": {"app": "web"}}, 0)], False),
    ],
)
def test_disruption_budgets(budgets, protected):
    assert bool(protection.from_budgets(PodUsage("team", "a", "a", labels={"app": "db"}), budgets)) == protected
