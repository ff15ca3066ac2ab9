"""When a Stack runs next, when its source is polled, and when its workspace goes."""

from typing import NamedTuple

from ebbtide import takeover
from ebbtide.controllers.stack.desired import Desired
from ebbtide.kube.objects import digest
from ebbtide.resources.stack.records import SavedPlan
from ebbtide.resources.stack.schema import LastUpdate, StackSpec
from ebbtide.resources.stack.view import DRIFT_CHECKED, StackView
from ebbtide.resources.update import runs

MAX_RETRIES = 3
_LONGEST_CONFLICT_WAIT = 300
_NEED_A_PERSON = (
    *(runs.SPEC_INVALID, runs.VERSION_TOO_LOW, runs.DELETED, runs.DELETES_EVERYTHING, runs.RESOURCES_UNTRACKED),
    *(runs.STATE_AT_RISK, runs.STATE_LOST, runs.STATE_MISMATCH, runs.STATE_MOVED, runs.STATE_SHARED),
    *runs.BY_A_PERSON,
)


class DueRun(NamedTuple):
    #: 0 when something has changed, so that there is nothing to wait for.
    at: float
    why: str
    drift_check: bool = False


def next_run(stack: StackView, desired: Desired, revision: str | None) -> DueRun | None:
    """None when only a change can cause another run."""
    if (last := stack.last_update) is None:
        return DueRun(0, "it has never run")
    if why := _change(stack, last, revision):
        return DueRun(0, why)
    return _periodic(stack, desired) if stack.has_succeeded else _retry(stack, desired.spec, last.failures)


def is_current(plan: SavedPlan, stack: StackView, desired: Desired, revision: str | None, now: float) -> bool:
    """As far as the Stack shows. The agent checks the inputs again, the state and the versions before it applies."""
    is_same = (plan.generation, plan.request) == (stack.generation, digest(stack.reconcile_request))
    return (
        is_same
        and plan.inputs == stack.inputs.digest
        and revision in (None, plan.commit)
        and now < expiry(plan, desired)
    )


def expiry(plan: SavedPlan, desired: Desired) -> float:
    return plan.made_at + desired.plan_ttl


def reclaim_time(stack: StackView, desired: Desired) -> float | None:
    if desired.retain_for is None or not stack.has_succeeded:
        return None
    # Timestamps drop the fraction of a second, and the workspace must not go early.
    return stack.last_ended_at + 1 + desired.retain_for if desired.retain_for else 0


def poll_time(desired: Desired, now: float) -> float | None:
    """Polls keep to a grid that all who follow the source share. That takes no state, so a poll writes nothing."""
    if desired.source_key is None or desired.suspended:
        return None
    period = round(desired.poll_every or desired.period)
    offset = int(desired.source_key, 16) % period
    return offset + ((now - offset) // period + 1) * period


def soonest(*times: float | None) -> float | None:
    return min((time for time in times if time is not None), default=None)


def _change(stack: StackView, last: LastUpdate, revision: str | None) -> str | None:
    if stack.is_deleting and last.type != "destroy":
        return "it is being deleted"
    if last.generation != stack.generation:
        return "its spec changed"
    if last.reconcile_request != stack.reconcile_request:
        return "a run was requested"
    if stack.is_finding_accepted:
        return "what stopped its last run was accepted"
    if revision is not None and not takeover.is_same_revision(last.last_attempted_commit, revision):
        return "its source changed"
    if stack.inputs.changed and not stack.is_deleting:
        return f"its inputs changed: {', '.join(stack.inputs.changed)}"
    return None


def _periodic(stack: StackView, desired: Desired) -> DueRun | None:
    due = []
    if desired.spec.continue_resync_on_commit_match:
        due.append(DueRun(stack.last_ended_at + desired.period, "the periodic resync"))
    if desired.drift_check:
        since = max(stack.last_ended_at, stack.changed_at(DRIFT_CHECKED) or 0)
        due.append(DueRun(since + desired.drift_check, "the check for drift", drift_check=True))
    return min(due, default=None)


def _retry(stack: StackView, spec: StackSpec, failures: int) -> DueRun | None:
    reason, ceiling = stack.failure_reason, spec.retry_max_backoff_duration_seconds
    backoff = min(10 * 3 ** min(failures, 20), ceiling if ceiling > 0 else 86400)
    if spec.retry_on_update_conflict and reason in (runs.CONFLICT, runs.STATE_LOCKED):
        at = stack.last_ended_at + min(backoff, _LONGEST_CONFLICT_WAIT)
        return DueRun(at, f"retry {failures + 1} after a conflict")
    # A destroy never gives up, as the Stack could not go otherwise.
    if reason in _NEED_A_PERSON or (failures >= MAX_RETRIES and not stack.is_deleting):
        return None
    return DueRun(stack.last_ended_at + backoff, f"retry {failures + 1} after a failure")
