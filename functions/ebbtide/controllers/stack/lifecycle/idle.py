"""A Stack with nothing to start now, and what becomes of its workspace."""

from dataclasses import replace

from ebbtide.common.times import format_time
from ebbtide.controllers.stack.decision import Decision, Standing, stalled
from ebbtide.controllers.stack.lifecycle import schedule, steps
from ebbtide.controllers.stack.observed import Observed
from ebbtide.git.urls import is_commit
from ebbtide.kube.conditions import Condition
from ebbtide.resources import names
from ebbtide.resources.stack.schema import LastUpdate
from ebbtide.resources.stack.view import CANCELLED, StackView
from ebbtide.resources.update import runs
from ebbtide.runtime import plan
from ebbtide.runtime.plan import KubeEvent, Plan

_DEBUGGING = ("KeptForDebugging", "The last run failed. The workspace stays until one succeeds.")


def suspended(stack: StackView) -> Decision:
    waits = "The destroy waits" if stack.is_deleting else "Nothing runs and nothing is reclaimed"
    return Decision(Standing("Suspended", "Suspended", f"{waits} until {names.SUSPEND} is removed."))


def in_sync(stack: StackView) -> Standing:
    last = stack.last_update or LastUpdate()
    revision = last.last_successful_commit
    at = f" at {revision[:12] if is_commit(revision) else revision}" if revision else ""
    if stack.files and any(run.commit != revision for run in stack.history.runs[:1]):
        at = f", and nothing that it used has changed{at}"
    return Standing("Ready", "ProcessingCompleted", f"The last {last.type} succeeded{at}.")


def after_success(observed: Observed, step: steps.Idle) -> Decision:
    return wait(observed, in_sync(observed.stack), step.reclaim_at, step.next_run.at if step.next_run else None)


def wait(observed: Observed, standing: Standing, at: float | None, until: float | None) -> Decision:
    """Retains the workspace, or reclaims it `at` that time."""
    stack, workspace, rest = observed.stack, observed.workspace, Plan(requeue_at=until)

    def keeping(reason: str, message: str = "", then: Plan = rest) -> Decision:
        return Decision(replace(standing, keeping=(reason, message)), then=then)

    if workspace is None or workspace.is_deleting:
        return Decision(standing, then=rest)
    if at is None or not workspace.is_owned_by(stack):
        return keeping("Retained")
    if at > observed.now:
        timer = Plan(requeue_at=schedule.soonest(rest.requeue_at, at))
        return keeping("KeptWarm", f"The workspace is reclaimed at {format_time(at)}.", timer)
    if workspace.assignment:
        return keeping("InUse", "The workspace is reclaimed once its run has ended.")
    # An assignment changes the Workspace's version, so this delete cannot hit one that has become busy.
    reclaimed = KubeEvent(stack, "WorkspaceDeleted", "The workspace was reclaimed.")
    return keeping("Reclaiming", then=replace(rest, writes=[plan.delete(workspace)], events=[reclaimed]))


def after_failure(stack: StackView, step: steps.Failed) -> Decision:
    last, reason = stack.last_update or LastUpdate(), stack.failure_reason
    failed = f"The {last.type} {last.name} failed"
    if step.retry is None and reason in runs.BY_A_PERSON:
        message = f"{last.message} Nothing runs until something changes, or `ebbtide reconcile {stack.name}`."
        cancelled = [Condition(CANCELLED, True, reason, message)] * (reason == runs.CANCELLED)
        return Decision(Standing("Stalled", reason, message, _DEBUGGING, conditions=cancelled))
    if step.retry is None:
        message = f"{failed}, and waits for a change or for `ebbtide reconcile`: {last.message}"
        return Decision(Standing("Stalled", reason, message, _DEBUGGING))
    timer = Plan(requeue_at=step.retry.at)
    if (last.type, reason) == ("destroy", runs.SOURCE_UNAVAILABLE):
        message = f"{last.message.rstrip('.')}. The destroy needs the source, so restore it"
        return Decision(Standing("Stalled", reason, message, _DEBUGGING), then=timer)
    if reason not in (runs.STATE_LOCKED, runs.STATE_NOT_SAVED, runs.CONFLICT):
        reason = "PreviewFailed" if last.type == "preview" else "RetryingAfterFailure"
    message = f"{failed}, and is retried at {format_time(step.retry.at)}: {last.message}"
    return Decision(Standing("Reconciling", reason, message, _DEBUGGING), then=timer)


def state_at_risk(observed: Observed, step: steps.Idle | steps.Run) -> Decision | None:
    """A workspace that is to be reclaimed has state on its pod's disk, of which the cluster has no copy."""
    stack, workspace = observed.stack, observed.workspace
    if isinstance(step, steps.Run) and step.due.at == 0:  # After a change, the run goes ahead and copies the state.
        return None
    reclaims = step.desired.retain_for is not None and stack.has_succeeded and not stack.is_deleting
    # While an assignment stands nothing is reclaimed, and the annotation may be about to go.
    if not (reclaims and workspace and workspace.pod_with_state) or workspace.assignment:
        return None
    left = stack.condition(runs.STATE_ON_POD)
    risk = left if left and left.status else runs.on_pod_disk("from an earlier run")
    return stalled(runs.STATE_AT_RISK, f"{risk.message} {runs.AT_RISK_REMEDY}")
