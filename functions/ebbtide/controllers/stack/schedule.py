"""When a Stack runs next, and when its workspace goes."""

from typing import NamedTuple

from ebbtide import takeover
from ebbtide.common.errors import BadInput
from ebbtide.common.times import parse_time
from ebbtide.controllers.stack import drift, sources
from ebbtide.controllers.stack.wish import Wish, last_update, read_wish, request_of
from ebbtide.git.credentials import SourceError
from ebbtide.kube import conditions
from ebbtide.kube.objects import Obj, dig, finalizers, is_deleting, is_observed, label
from ebbtide.resources import names
from ebbtide.resources.stack.schema import LastUpdate
from ebbtide.resources.update import findings, runs

MAX_RETRIES = 3
RECLAIMED = "WorkspaceReclaimed"
_LONGEST_CONFLICT_WAIT = 300
_NEED_A_PERSON = (
    *(runs.SPEC_INVALID, runs.VERSION_TOO_LOW, runs.DELETED, runs.DELETES_EVERYTHING, runs.RESOURCES_UNTRACKED),
    *(runs.STATE_AT_RISK, runs.STATE_LOST, runs.STATE_MISMATCH, runs.STATE_MOVED, runs.STATE_SHARED),
)


class Run(NamedTuple):
    #: 0 when something has changed, so that there is nothing to wait for.
    at: float
    why: str
    drift_check: bool = False


def failure_reason(stack: Obj) -> str:
    found = conditions.find(stack, runs.LAST_SUCCEEDED)
    return found.reason if found and not found.status else runs.FAILED


def next_run(stack: Obj, wish: Wish, revision: str | None) -> Run | None:
    """None when only a change can cause another run. A `revision` of None is taken as unchanged."""
    if (last := last_update(stack)) is None:
        return Run(0, "it has never run")
    if why := _change(stack, last, revision):
        return Run(0, why)
    if last.state == "succeeded":
        return _periodic(stack, wish, last)
    reason, ceiling = failure_reason(stack), wish.spec.retry_max_backoff_duration_seconds
    cooldown = min(10 * 3 ** min(last.failures, 20), ceiling if ceiling > 0 else 86400)
    if wish.spec.retry_on_update_conflict and reason in (runs.CONFLICT, runs.STATE_LOCKED):
        return Run(ended(last) + min(cooldown, _LONGEST_CONFLICT_WAIT), f"retry {last.failures + 1} after a conflict")
    # A destroy never gives up, as the Stack could not go otherwise.
    if reason in _NEED_A_PERSON or (last.failures >= MAX_RETRIES and not is_deleting(stack)):
        return None
    return Run(ended(last) + cooldown, f"retry {last.failures + 1} after a failure")


def reclaim_time(stack: Obj, wish: Wish) -> float | None:
    last = last_update(stack)
    if wish.retain_for is None or last is None or last.state != "succeeded":
        return None
    # Timestamps drop the fraction of a second, and the workspace must not go early.
    return ended(last) + 1 + wish.retain_for if wish.retain_for else 0


def poll_time(wish: Wish, now: float) -> float | None:
    """Polls keep to a grid that all who follow the source share. That takes no state, so a poll writes nothing."""
    if wish.source_key is None or wish.suspended:
        return None
    period = round(wish.poll_every or wish.period)
    offset = int(wish.source_key, 16) % period
    return offset + ((now - offset) // period + 1) * period


def sweep_time(stack: Obj, now: float) -> float | None:
    """When to wake the Stack if no event or timer does."""
    pending = not is_observed(stack) or dig(stack, "status", "currentUpdate")
    if pending or is_deleting(stack) or names.STACK_FINALIZER not in finalizers(stack):
        return now
    try:
        wish = read_wish(stack)
    except BadInput as error:
        stalled = conditions.find(stack, "Stalled")
        return None if stalled and stalled.message == str(error) else now
    if wish.suspended != conditions.holds(stack, "Suspended"):
        return now
    if wish.suspended:
        return None
    if not conditions.holds(stack, "Ready") or label(stack, names.SOURCE) != wish.source_key:
        return now
    noted = sources.noted(stack)
    if isinstance(noted, SourceError):
        return now
    run = next_run(stack, wish, noted)
    reclaim = None if conditions.holds(stack, RECLAIMED) else reclaim_time(stack, wish)
    return soonest(run.at if run else None, reclaim)


def soonest(*times: float | None) -> float | None:
    return min((time for time in times if time is not None), default=None)


def _periodic(stack: Obj, wish: Wish, last: LastUpdate) -> Run | None:
    due = []
    if wish.spec.continue_resync_on_commit_match:
        due.append(Run(ended(last) + wish.period, "the periodic resync"))
    if wish.drift_check:
        checked = conditions.changed_at(stack, drift.CHECKED)
        since = max(ended(last), parse_time(checked) if checked else 0)
        due.append(Run(since + wish.drift_check, "the check for drift", drift_check=True))
    return min(due, default=None)


def _change(stack: Obj, last: LastUpdate, revision: str | None) -> str | None:
    if is_deleting(stack) and last.type != "destroy":
        return "it is being deleted"
    if last.generation != stack["metadata"]["generation"]:
        return "its spec changed"
    if last.reconcile_request != request_of(stack):
        return "a run was requested"
    if findings.is_accepted(stack):
        return "what stopped its last run was accepted"
    if revision is not None and not takeover.is_same_revision(last.last_attempted_commit, revision):
        return "its source changed"
    return None


def ended(last: LastUpdate) -> float:
    return parse_time(last.last_resync_time) if last.last_resync_time else 0
