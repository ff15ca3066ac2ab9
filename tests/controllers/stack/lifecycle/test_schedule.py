"""When a Stack runs next, when the resync wakes it, and how that is explained."""

import pytest

from ebbtide.common.times import format_time
from ebbtide.controllers.stack import watches
from ebbtide.controllers.stack.lifecycle import schedule
from ebbtide.controllers.stack.report import explain
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView
from tests.controllers.stack.builders import desired_of
from tests.support.builders import INVALID, NEW, NOW, OLD, condition, ran, stack

PINNED, RESYNC = {"branch": "", "commit": OLD}, {"continueResyncOnCommitMatch": True}
SUSPENDED = {"annotations": {names.SUSPEND: "true"}}


def settled(spec=None, state="Ready", **metadata):
    return stack(spec, ran() | {"observedGeneration": 1, "conditions": [condition(state)]}, **metadata)


@pytest.mark.parametrize(
    ("stored", "wait"),
    [
        (stack(), 0),
        (stack({}, ran()), None),
        (stack({}, ran(), generation=2), 0),
        (stack({}, ran(), annotations={names.RECONCILE_REQUEST: "1"}), 0),
        (stack({}, ran(reconcileRequest="1"), annotations={names.RECONCILE_REQUEST: "1"}), None),
        (stack({}, ran("failed", failures=3, lastAttemptedCommit=NEW)), 0),
        (stack(RESYNC | {"resyncFrequencySeconds": 300}, ran(ago=100)), 200),
        (stack(RESYNC | {"resyncFrequencySeconds": 1}, ran()), 60),
        *[(stack({}, ran("failed", failures=count)), wait) for count, wait in enumerate([10, 30, 90, None])],
        (stack({"retryMaxBackoffDurationSeconds": 20}, ran("failed", failures=2)), 20),
        (stack({}, ran("failed", reason="SpecInvalid")), None),
        (stack({}, ran("failed", reason="UpdateConflict", failures=3)), None),
        (stack({"retryOnUpdateConflict": True}, ran("failed", reason="UpdateConflict", failures=9)), 300),
        (stack({"retryOnUpdateConflict": True}, ran("failed", reason="StateLocked", failures=3)), 270),
        (stack({"retryOnUpdateConflict": True}, ran("failed", failures=3)), None),
    ],
)
def test_a_change_runs_at_once_and_a_resync_or_retry_waits(stored, wait):
    run = schedule.next_run(StackView(stored), desired_of(stored), OLD)
    assert (run and max(0, run.at - NOW)) == wait


@pytest.mark.parametrize(
    ("stored", "at"),
    [
        (settled(PINNED), None),
        (settled(PINNED, "Suspended", **SUSPENDED), None),
        (settled(), None),
        (settled(labels={}), NOW + 70),
        (settled(PINNED, annotations={names.DRIFT_CHECK: "1h"}), NOW + 3600),
        (settled(PINNED | RESYNC | {"resyncFrequencySeconds": 500}), NOW + 500),
        (settled(PINNED, generation=2), NOW + 70),
        (settled(PINNED, "Reconciling"), NOW + 70),
        (settled(PINNED, "Suspended"), NOW + 70),
        (settled(PINNED, annotations={names.RECONCILE_REQUEST: "1"}), NOW + 70),
        (settled(PINNED, annotations={names.RETAIN_FOR: "soon"}), NOW + 70),
        (settled(PINNED | {"workspaceReclaimPolicy": "Delete"}), NOW + 70),
    ],
)
def test_the_resync_finds_all_work_whose_event_or_timer_was_lost(stored, at):
    due = watches.STACKS[0].due(StackView(stored), NOW + 70)
    assert (due if due is None else max(due, NOW + 70)) == at


@pytest.mark.parametrize(
    ("stored", "state", "words", "at"),
    [
        (settled(generation=2), "Pending", "its spec changed", None),
        (settled(PINNED), "Ready", "ebbtide reconcile app", None),
        (settled(), "Ready", "main is checked", schedule.poll_time(desired_of(stack()), NOW)),
        (settled(state="Suspended", **SUSPENDED), "Suspended", "ebbtide resume app", None),
        (settled(INVALID, "Stalled"), "Stalled", "spec is corrected", None),
        (stack(PINNED, ran("failed", failures=1)), "Pending", "retry 2", NOW + 30),
        (stack(status={"currentUpdate": {"name": "app-1"}}), "Pending", "ebbtide logs -f app", None),
    ],
)
def test_explain_says_what_happens_next_and_when(stored, state, words, at):
    told = explain(StackView(stored), NOW)
    assert told["state"] == state
    assert [step["at"] for step in told["next"] if words in step["what"]] == [at and format_time(at)]
