"""When a plan is made, held, applied or void."""

import json
from dataclasses import replace

import pytest

from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack import watches
from ebbtide.controllers.stack.decide import decide
from ebbtide.controllers.stack.desired import approval_of
from ebbtide.controllers.stack.plans import answer
from ebbtide.kube.kinds import NAMESPACE
from ebbtide.kube.objects import digest
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK_PLAN
from ebbtide.resources.plan.view import PlanView
from ebbtide.resources.stack.records import MAX_HISTORY, History, PastRun, SavedPlan
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update.records import Counts
from tests.controllers.stack.approval.steps import ALWAYS, DESTRUCTIVE
from tests.controllers.stack.builders import CURRENT, DELETE, DESTROY, RECLAIM, START, STATUS, observing
from tests.support.builders import DELETING, NEW, NOW, OLD, body_of, condition, holding, meta, ran, stack, steps, update

SAVED = SavedPlan("app-plan1", "up", "it has never run", OLD, 1, digest(""), NOW, Counts(replace=1), "never")
PLANNING = {"currentUpdate": {"name": "app-plan1", "generation": 1, "commit": OLD}}
CANCEL = {names.CANCEL: "true"}


def stack_plan(decision=None, generation=2):
    spec = {"decision": decision, "by": "alice"} if decision else {}
    status = {"plan": {"format": 1, "summary": ""}}
    return PlanView(STACK_PLAN.new(meta("app-plan1", generation=generation), spec=spec, status=status))


def with_plan(spec=None, annotations=ALWAYS, status=None, saved=SAVED, **metadata):
    conditions = [condition("Planned", message=saved.condition().message)]
    return stack(spec, (status or {}) | {"conditions": conditions}, annotations=annotations, **metadata)


def planned(counts):
    done = update("UpdateSucceeded", "app-plan1", {"type": "preview"}, annotations={names.PLANS: "up"})
    done["status"]["conditions"] += [condition("Changes", message=counts.condition().message)] if counts else []
    return done


def under(floor, observed):
    return replace(observed, desired=replace(observed.desired, floor=floor))


def after(observed):
    return observed.stack.with_status(body_of(decide(observed), STATUS))


def started(observed):
    """The type of the Update, what it plans, and what it applies."""
    made = body_of(decide(observed), START)
    return made["spec"]["type"], *map(made["metadata"]["annotations"].get, (names.PLANS, names.APPLIES))


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (stack(), ("up", None, None)),
        (stack(annotations={names.APPROVAL: " Always"}), ("preview", "up", None)),
        (stack(DESTROY, ran(), annotations=DESTRUCTIVE, **DELETING), ("preview", "destroy", None)),
        (stack({"updateTemplate": {"spec": {"type": "destroy"}}}, annotations=ALWAYS), ("preview", "destroy", None)),
        (stack({"continueResyncOnCommitMatch": True}, ran(ago=99), annotations=ALWAYS), ("preview", "up", None)),
        (stack({}, ran("failed", 99), annotations=ALWAYS), ("preview", "up", None)),
        (stack(labels=ALWAYS), ("preview", "up", None)),
        (stack(annotations={names.CANCEL: "false"}), ("up", None, None)),
        (stack({"preview": True}, annotations=ALWAYS), ("preview", None, None)),
        (stack({"updateTemplate": {"metadata": {"annotations": {names.APPLIES: "x"}}}}), ("up", None, None)),
    ],
)
def test_under_a_mode_every_run_that_changes_anything_begins_as_a_plan(stored, expected):
    assert started(observing(stored)) == expected


@pytest.mark.parametrize(
    ("own", "floor", "counts", "is_held"),
    [
        ("always", "never", Counts(), False),
        ("always", "never", Counts(create=1), True),
        ("always", "never", Counts(other=1), True),
        ("destructive", "never", Counts(create=9, update=9, other=9), False),
        ("destructive", "never", Counts(replace=1), True),
        ("destructive", "never", Counts(delete=1), True),
        ("never", "destructive", Counts(delete=1), True),
        ("destructive", "always", Counts(update=1), True),
        ("never", "never", Counts(delete=1), False),
    ],
)
def test_the_stricter_of_mode_and_floor_decides_what_is_held(own, floor, counts, is_held):
    stored = stack({}, PLANNING, annotations={names.APPROVAL: own})
    observed = under(floor, observing(stored, update=planned(counts), stack_plan=stack_plan()))
    assert (after(observed).held_plan is not None, START in steps(decide(observed))) == (is_held, not is_held)
    assert after(observed).last_update is None
    assert is_held or started(observed) == ("up", None, "app-plan1")


@pytest.mark.parametrize("mode", ["alway", "", "true", "none"])
def test_a_mistyped_mode_stalls_the_stack(mode):
    plan = decide(observing(stack(annotations={names.APPROVAL: mode})))
    assert (steps(plan), holding(body_of(plan, STATUS))["Stalled"]) == ([STATUS], "SpecInvalid")


@pytest.mark.parametrize(
    ("metadata", "floor"),
    [
        ({"labels": {names.DEFAULTS_OPT_IN: "enabled"}}, "never"),
        ({"labels": ALWAYS, "annotations": DESTRUCTIVE}, "always"),
        ({"annotations": {names.APPROVAL: "Destructive "}}, "destructive"),
        ({"annotations": {names.APPROVAL: "destructiv"}}, None),
        ({"annotations": {"ebbtide.dev/aproval": "always"}}, None),
    ],
)
def test_a_floor_is_a_label_or_an_annotation_and_never_a_slip(metadata, floor):
    namespace = View({"metadata": {"name": "team"} | metadata}, NAMESPACE)
    if floor:
        assert approval_of(namespace) == floor
    else:
        with pytest.raises(BadInput, match="Namespace team"):
            approval_of(namespace)


@pytest.mark.parametrize("key", ["ebbtide.io/approval", "ebtide.dev/approval"])
def test_a_mistyped_key_stalls_the_stack(key):
    assert "did you mean" in after(observing(stack(annotations={key: "always"}))).condition("Stalled").message


def test_a_rejection_outlasts_a_lowered_mode_and_a_cancel_reaches_a_suspended_stacks_plan():
    rejected = after(observing(with_plan({}, {}), stack_plan=stack_plan("Reject")))
    assert (rejected.failure_reason, rejected.current_update) == ("PlanRejected", None)
    suspended = with_plan({}, ALWAYS | CANCEL | {names.SUSPEND: "true"}, saved=replace(SAVED, approved_by="alice"))
    cancelled = after(observing(suspended, stack_plan=stack_plan("Approve")))
    assert (cancelled.saved_plan, cancelled.history.runs[0].by) == (None, "alice")


def test_an_agent_that_only_previews_stalls_the_stack():
    observed = observing(stack({}, PLANNING, annotations=ALWAYS), update=planned(None))
    assert "Rebuild the image" in after(observed).condition("Stalled").message


@pytest.mark.parametrize(
    ("spec", "more", "reclaimed"), [({}, {}, False), (DELETE, {}, True), ({}, {names.RETAIN_FOR: "1h"}, True)]
)
def test_a_held_stack_gives_up_its_slot_and_a_pod_that_may_be_reclaimed(spec, more, reclaimed):
    stored = with_plan(spec, ALWAYS | more, labels={names.SLOT_REQUEST: "1"})
    plan = decide(observed := observing(stored, stack_plan=stack_plan(), has_slot=True))
    assert body_of(plan, "patch Stack")["metadata"]["labels"][names.SLOT_REQUEST] is None
    assert (RECLAIM in steps(plan), plan.requeue_at) == (reclaimed, NOW + 86400)
    assert "AwaitingApproval" in [event.reason for event in plan.events]
    assert watches.STACKS[0].due(after(observed), NOW) == NOW + 86400


def test_an_approval_is_recorded_and_that_plan_applied():
    observed = observing(with_plan(), stack_plan=stack_plan("Approve"))
    assert started(observed) == ("up", None, "app-plan1")
    assert body_of(decide(observed), START)["metadata"]["annotations"][names.APPROVED_BY] == "alice"


def test_a_decision_that_a_stack_plan_was_created_with_approves_nothing():
    assert after(observing(with_plan(), stack_plan=stack_plan("Approve", generation=1))).held_plan


@pytest.mark.parametrize("saved", [SAVED, replace(SAVED, approved_by="alice")], ids=["deciding", "decided"])
@pytest.mark.parametrize(
    ("metadata", "seen"),
    [
        pytest.param({"generation": 2}, {}, id="spec"),
        pytest.param({"annotations": ALWAYS | {names.RECONCILE_REQUEST: "1"}}, {}, id="request"),
        pytest.param({}, {"revision": NEW}, id="commit"),
        pytest.param({}, {"now": NOW + 86400}, id="age"),
    ],
)
def test_a_change_voids_the_plan_and_its_approval(saved, metadata, seen):
    observed = replace(observing(with_plan(saved=saved, **metadata), stack_plan=stack_plan("Approve")), **seen)
    assert after(observed).saved_plan is None
    assert START not in steps(decide(observed)) or started(observed) == ("preview", "up", None)


def test_a_plan_that_can_no_longer_be_shown_is_made_again():
    assert started(observing(with_plan())) == ("preview", "up", None)


def test_a_rejected_stack_waits_for_a_change():
    rejected = after(observing(with_plan(), stack_plan=stack_plan("Reject")))
    assert (holding(rejected.status)["Stalled"], rejected.saved_plan) == ("PlanRejected", None)
    assert [(run.result, run.plan, run.by) for run in rejected.history.runs] == [("PlanRejected", "plan1", "alice")]
    assert START not in steps(decide(replace(observing(rejected.raw), now=NOW + 10**7)))
    assert START in steps(decide(observing(rejected.raw | {"metadata": meta("app", generation=2)})))


@pytest.mark.parametrize(("by", "failed"), [("alice", False), ("", True)])
def test_a_plan_that_the_agent_finds_outdated_is_made_again_with_a_backoff_unless_a_person_is_asked(by, failed):
    ended = update("PlanOutdated", annotations={names.APPLIES: "app-plan1", names.APPROVED_BY: by})
    then = after(observing(with_plan(status=CURRENT), update=ended))
    assert (then.saved_plan, then.last_update is not None, then.current_update is None) == (None, failed, failed)


def test_a_run_that_has_not_begun_is_dropped_once_a_mode_is_set():
    plan = decide(observing(stack({}, CURRENT, annotations=ALWAYS), update=update()))
    assert holding(body_of(plan, "status Update"))["Failed"] == "Canceled"
    assert START not in steps(decide(under("always", observing(stack({}, CURRENT)))))


def test_a_late_decision_is_told_which_plan_is_current():
    waiting = after(observing(with_plan(saved=replace(SAVED, update="app-plan2")), stack_plan=stack_plan()))
    (said,) = body_of(answer.decide(stack_plan("Approve"), waiting, NOW), "status StackPlan")["conditions"]
    assert (said["status"], said["message"][-26:]) == ("False", "The current plan is plan2.")


def test_a_cancel_reaches_a_run_through_its_workspace():
    plan = decide(observing(stack({}, CURRENT, annotations=CANCEL), update=update("running")))
    assert body_of(plan, "patch Workspace") == {"metadata": {"annotations": {names.CANCEL: "app-1"}}}
    assert "patch Stack" not in steps(plan)


@pytest.mark.parametrize(
    ("observed", "cancelled"),
    [
        pytest.param(observing(stack(annotations=CANCEL)), True, id="about to run"),
        pytest.param(observing(stack({}, ran("failed"), annotations=CANCEL)), True, id="to be retried"),
        pytest.param(observing(with_plan({}, ALWAYS | CANCEL), stack_plan=stack_plan()), True, id="held"),
        pytest.param(observing(stack({}, CURRENT, annotations=CANCEL), update=update("Cancelled")), True, id="stopped"),
        pytest.param(observing(stack({}, CURRENT, annotations=CANCEL), update=update("Aborted")), True, id="died"),
        pytest.param(observing(stack(DESTROY, ran(), annotations=CANCEL, **DELETING)), True, id="destroy"),
        pytest.param(observing(stack({}, CURRENT, annotations=CANCEL), update=update("UpdateSucceeded")), False),
        pytest.param(observing(stack({}, ran(), annotations=CANCEL)), False, id="idle"),
    ],
)
def test_after_a_cancel_nothing_runs_and_the_annotation_goes(observed, cancelled):
    then = after(observed)
    assert then.holds("Cancelled") == cancelled
    later = decide(replace(observing(then.raw), now=NOW + 10**6))
    assert START not in steps(decide(observed)) + steps(later)
    assert later.writes[0].body == {"metadata": {"annotations": {names.CANCEL: None}}}


def test_a_change_that_waited_behind_the_cancelled_run_goes_ahead():
    observed = observing(stack({}, CURRENT, annotations=CANCEL, generation=2), update=update("Cancelled"))
    assert START in steps(decide(observed))


def test_the_history_keeps_the_newest_runs_whole_however_long_their_text():
    stored = StackView(stack())
    for number in range(MAX_HISTORY + 5):
        run = PastRun(f"app-{number}", "up", "c" * 999, "c" * 999, "UpdateSucceeded", NOW, by="a" * 999)
        stored = stored.with_conditions([stored.history.after(run)], NOW)
    assert [run.update for run in stored.history.runs] == [f"app-{number}" for number in range(24, 4, -1)]
    assert StackView(stack({}, {"conditions": [condition("History", message=json.dumps([1]))]})).history == History([])


@pytest.mark.parametrize(
    ("observed", "topics"),
    [
        (observing(with_plan(), stack_plan=stack_plan()), ["held"]),
        (observing(with_plan(), stack_plan=stack_plan("Reject")), []),
        (observing(stack({}, CURRENT), update=update("StateLost")), ["failed"]),
        (observing(stack({}, CURRENT), update=update("UpdateSucceeded")), []),
        (observing(stack({"repoDir": "../x"})), ["stalled"]),
    ],
)
def test_each_piece_of_news_is_told_once(observed, topics):
    def told(observed):
        markers = decide(replace(observed, notifies=True)).markers
        return [marker.progress["topic"] for marker in markers if marker.function == "notify"]

    assert told(observed) == topics
    assert told(replace(observed, stack=after(observed), update=None)) == []
