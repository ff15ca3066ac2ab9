"""A Stack with nothing to start now, and what becomes of its workspace."""

from dataclasses import replace

from ebbtide.common.times import format_time
from ebbtide.controllers.stack import schedule
from ebbtide.controllers.stack.observe import Seen
from ebbtide.controllers.stack.schedule import Run
from ebbtide.controllers.stack.verdict import Verdict
from ebbtide.controllers.stack.wish import Wish, last_update
from ebbtide.git.urls import is_commit
from ebbtide.kube import conditions
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import annotation, is_deleting
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, WORKSPACE
from ebbtide.resources.stack.schema import LastUpdate
from ebbtide.resources.update import runs
from ebbtide.runtime import plan
from ebbtide.runtime.plan import KubeEvent

_DEBUGGING = ("KeptForDebugging", "The last run failed. The workspace stays until one succeeds.")


def rest(seen: Seen, wish: Wish, run: Run | None) -> Verdict:
    last = last_update(seen.stack) or LastUpdate()
    if last.state != "succeeded":
        return _after_failure(last, schedule.failure_reason(seen.stack), run)
    return _with_reclaim(seen, wish, replace(_in_sync(last), requeue_at=run.at if run else None))


def still_ready(seen: Seen, checking: Verdict) -> Verdict:
    """A check for drift goes on in the background of a Stack that is in sync."""
    if checking.state != "Reconciling":
        return checking
    ready = _in_sync(last_update(seen.stack) or LastUpdate())
    return replace(checking, state=ready.state, reason=ready.reason, message=ready.message)


def found_risk(seen: Seen) -> Condition | None:
    """State on the pod's disk of which the cluster has no copy. After a failure nothing is reclaimed anyway."""
    last = last_update(seen.stack)
    # While an assignment stands nothing is reclaimed, and the note may be about to go.
    is_noted = annotation(seen.workspace, names.STATE_ON_POD) and not runs.Assignment.of(seen.workspace)
    if not (is_noted and last and last.state == "succeeded"):
        return None
    left = conditions.find(seen.stack, runs.STATE_ON_POD)
    return left if left and left.status else runs.on_pod_disk("from an earlier run")


def _in_sync(last: LastUpdate) -> Verdict:
    revision = last.last_successful_commit
    at = f" at {revision[:12] if is_commit(revision) else revision}" if revision else ""
    return Verdict("Ready", "ProcessingCompleted", f"The last {last.type} succeeded{at}.")


def _after_failure(last: LastUpdate, reason: str, retry: Run | None) -> Verdict:
    failed = f"The {last.type} {last.name} failed"
    if retry is None:
        message = f"{failed}, and waits for a change or for `ebbtide reconcile`: {last.message}"
        return Verdict("Stalled", reason, message, _DEBUGGING)
    if (last.type, reason) == ("destroy", runs.SOURCE_UNAVAILABLE):
        message = f"{last.message.rstrip('.')}. The destroy needs the source, so restore it"
        return Verdict("Stalled", reason, message, _DEBUGGING, requeue_at=retry.at)
    if reason not in (runs.STATE_LOCKED, runs.STATE_NOT_SAVED, runs.CONFLICT):
        reason = "PreviewFailed" if last.type == "preview" else "RetryingAfterFailure"
    message = f"{failed}, and is retried at {format_time(retry.at)}: {last.message}"
    return Verdict("Reconciling", reason, message, _DEBUGGING, requeue_at=retry.at)


def _with_reclaim(seen: Seen, wish: Wish, ready: Verdict) -> Verdict:
    workspace, at = seen.workspace, schedule.reclaim_time(seen.stack, wish)
    if workspace is None or is_deleting(workspace):
        return ready
    if at is None or (STACK.owner_of(workspace) or {}).get("uid") != seen.stack["metadata"]["uid"]:
        return replace(ready, keeping=("Retained", ""))
    if at > seen.now:
        warm = ("KeptWarm", f"The workspace is reclaimed at {format_time(at)}.")
        return replace(ready, keeping=warm, requeue_at=schedule.soonest(ready.requeue_at, at))
    if runs.Assignment.of(workspace):
        return replace(ready, keeping=("InUse", "The workspace is reclaimed once its run has ended."))
    # An assignment changes the Workspace's version, so this delete cannot hit one that has become busy.
    return replace(
        ready,
        keeping=("Reclaiming", ""),
        after=[plan.delete(View(workspace, WORKSPACE))],
        events=[KubeEvent(View(seen.stack, STACK), "WorkspaceDeleted", "The workspace was reclaimed.")],
    )
