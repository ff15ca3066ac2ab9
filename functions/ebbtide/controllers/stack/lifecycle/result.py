"""Records the result of a finished Update in its Stack's status."""

from typing import NamedTuple

from ebbtide.common.times import format_time
from ebbtide.controllers.stack import wakes
from ebbtide.controllers.stack.desired import Desired
from ebbtide.controllers.stack.lifecycle import drift
from ebbtide.controllers.stack.observed import Observed
from ebbtide.controllers.stack.outputs import values
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import compact, digest
from ebbtide.kube.secrets import SecretView
from ebbtide.resources import names
from ebbtide.resources.stack.records import PLANNED, PastRun, SavedPlan
from ebbtide.resources.stack.schema import CurrentUpdate
from ebbtide.resources.stack.update_names import is_drift_check, plan_id
from ebbtide.resources.stack.view import DRIFTED, StackView
from ebbtide.resources.update import records, runs
from ebbtide.resources.update.records import Counts, StateClaim
from ebbtide.resources.update.view import UpdateView
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import KubeEvent, Plan

_ABOUT_STATE = (runs.STATE_DURABLE, runs.STATE_ON_POD, runs.TRACKS_RESOURCES)


class Unrun(NamedTuple):
    """A run that a person stopped before it began."""

    type: str
    commit: str
    cause: str
    reason: str
    message: str
    by: str = ""


def record(observed: Observed) -> tuple[StackView, Plan]:
    """The Stack with the result in its status, and the Events and markers that are due once that is written."""
    stack, update, now = observed.stack, observed.update, observed.now
    if not ((current := stack.current_update) and update and update.is_complete):
        return stack, Plan()
    stack = stack.with_status({key: value for key, value in stack.status.items() if key != "currentUpdate"})
    markers, events = [Wake(wakes.RETENTION, stack.namespace, current.name)], list[KubeEvent]()
    if update.outcome == runs.DROPPED:  # It never started, so it is no attempt.
        return stack, Plan(markers=markers)
    if update.lacks_plan:
        update = update.with_status(update.status_complete(runs.SPEC_INVALID, runs.OLD_AGENT, now))
    if not is_drift_check(current.name):
        stack = stack.with_conditions(filter(None, [update.condition(records.FILES)]), now, drop=[records.FILES])
    if is_drift_check(current.name):
        stack, events = drift.record_check(stack, update, now)
    elif update.is_plan and update.outcome == runs.SUCCEEDED:
        stack = stack.with_conditions([*_about_state(update), _saved(observed, current, update).condition()], now)
    elif update.outcome == runs.PLAN_OUTDATED and update.approved_by:
        # The new plan waits for a person, so it needs no backoff and no limit.
        stack = _with_history(stack, _past(current, update, now), now)
        events = [KubeEvent(stack, runs.PLAN_OUTDATED, update.message, warning=True)]
    else:
        stack, events = _record_sync(stack, current, update, observed.outputs, now)
    return stack, Plan(events=events, markers=markers)


def record_unrun(stack: StackView, run: Unrun, now: float) -> StackView:
    saved = stack.saved_plan
    attempt = CurrentUpdate(
        name=stack.latest_run, generation=stack.generation, reconcileRequest=stack.reconcile_request, commit=run.commit
    )
    past = PastRun("", run.type, run.commit, run.cause, run.reason, int(now), by=run.by)
    if saved:
        past = past._replace(counts=_listed(saved.counts), plan=saved.id)
    return _with_history(_with_attempt(stack, attempt, run.type, run.reason, run.message, now), past, now)


def _saved(observed: Observed, current: CurrentUpdate, update: UpdateView) -> SavedPlan:
    return SavedPlan(
        update=update.name,
        type=update.operation,
        cause=update.cause,
        commit=current.commit,
        generation=current.generation,
        request=digest(current.reconcile_request),
        made_at=update.ended_at + 1 if update.ended_at else observed.now,  # Timestamps drop the fraction of a second.
        counts=update.counts or Counts(),
        floor=observed.desired.floor if isinstance(observed.desired, Desired) else "never",
        inputs=observed.stack.inputs.digest,
    )


def _record_sync(
    stack: StackView, current: CurrentUpdate, update: UpdateView, outputs: SecretView | None, now: float
) -> tuple[StackView, list[KubeEvent]]:
    succeeded = update.outcome == runs.SUCCEEDED
    stack = _with_attempt(stack, current, update.operation, update.outcome, update.message, now, update.permalink)
    found = filter(None, [drift.found_by(update), update.condition(records.NEEDS_ACCEPTANCE), *_about_state(update)])
    stack = _with_history(
        stack.with_conditions(found, now, drop=[DRIFTED] * succeeded), _past(current, update, now), now
    )
    status = stack.status | compact(projectInfo=update.project_info)
    if succeeded and outputs is not None:
        status["outputs"] = values.shown(values.of_run(outputs), stack.name + names.OUTPUTS_SUFFIX)
    message = f"The {update.operation} {current.name} {'succeeded' if succeeded else 'failed'}. {update.message}"
    event = KubeEvent(stack, "StackCreated" if succeeded else "StackUpdateFailure", message.strip(), not succeeded)
    return stack.with_status(status), [event]


def _with_attempt(
    stack: StackView, run: CurrentUpdate, type_: str, reason: str, message: str, now: float, permalink: str = ""
) -> StackView:
    succeeded, previous = reason == runs.SUCCEEDED, stack.last_update
    last = compact(
        name=run.name,
        generation=run.generation,
        reconcileRequest=run.reconcile_request,
        type=type_,
        state="succeeded" if succeeded else "failed",
        message=message,
        permalink=permalink,
        lastAttemptedCommit=run.commit,
        lastSuccessfulCommit=run.commit if succeeded else previous and previous.last_successful_commit,
        lastResyncTime=format_time(now),
        failures=0 if succeeded else _failed_retries(stack, run),
    )
    ended = Condition(runs.LAST_SUCCEEDED, succeeded, reason)
    stack = stack.with_status(stack.status | {"lastUpdate": last})
    return stack.with_conditions([ended, *stack.inputs.after_run().conditions()], now, drop=[records.NEEDS_ACCEPTANCE])


def _with_history(stack: StackView, run: PastRun, now: float) -> StackView:
    """Whatever plan there was is spent."""
    return stack.with_conditions([stack.history.after(run)], now, drop=[PLANNED])


def _past(current: CurrentUpdate, update: UpdateView, now: float) -> PastRun:
    began, ended = update.started_at, update.ended_at or now
    return PastRun(
        current.name,
        update.operation,
        current.commit,
        update.cause,
        update.outcome,
        int(ended),
        seconds=round(ended - began) if began else None,
        counts=_listed(update.counts) if update.counts else None,
        plan=plan_id(update.applies),
        by=update.approved_by,
    )


def _listed(counts: Counts) -> list[int]:
    return [getattr(counts, action) for action in records.ACTIONS]


def _about_state(update: UpdateView) -> list[Condition]:
    claim = StateClaim(key).condition(granted=True) if (key := update.granted_state) else None
    return list(filter(None, [*map(update.condition, _ABOUT_STATE), claim]))


def _failed_retries(stack: StackView, failed: CurrentUpdate) -> int:
    """A run of anything new, or one that a person has accepted, starts the count again."""
    if (
        (last := stack.last_update) is None
        or last.state != "failed"
        or stack.is_finding_accepted
        or stack.inputs.changed
    ):
        return 0
    before = last.generation, last.reconcile_request, last.last_attempted_commit
    return last.failures + 1 if before == (failed.generation, failed.reconcile_request, failed.commit) else 0
