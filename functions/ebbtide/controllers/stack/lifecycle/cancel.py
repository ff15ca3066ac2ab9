"""`ebbtide.dev/cancel` stops what a Stack is doing or about to do. It is removed once that is over."""

from dataclasses import replace

from ebbtide.controllers.stack.decision import Decision
from ebbtide.controllers.stack.lifecycle import result, steps
from ebbtide.controllers.stack.observed import Observed
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView
from ebbtide.runtime import plan
from ebbtide.runtime.plan import Plan


def interrupt(observed: Observed, update: UpdateView, under_way: Decision) -> Decision:
    """Through the Workspace, as the agent watches that."""
    workspace = observed.workspace
    is_told = workspace is None or workspace.annotations.get(names.CANCEL) == update.name
    told = (
        [plan.patch_metadata(workspace, annotations={names.CANCEL: update.name})] if workspace and not is_told else []
    )
    standing = replace(under_way.standing, message=f"Cancelling {update.name}, which first saves its state.")
    return replace(under_way, standing=standing, first=told)


def record(observed: Observed, step: steps.Step) -> tuple[StackView, Plan]:
    """With no run to interrupt, the one that would come next counts as cancelled."""
    stack = observed.stack
    if not stack.wants_cancel or isinstance(step, steps.AwaitRun):
        return stack, Plan()
    was_interrupted = observed.update is not None and observed.update.outcome == runs.CANCELLED
    if not was_interrupted and (coming := _coming(stack, step)):
        approver = (stack.saved_plan and stack.saved_plan.approved_by) or ""
        never_ran = result.Unrun(*coming, runs.CANCELLED, "The run was cancelled before it began.", approver)
        return result.record_unrun(stack, never_ran, observed.now), Plan(again=True)
    return stack, Plan([plan.patch_metadata(stack, annotations={names.CANCEL: None})])


def _coming(stack: StackView, step: steps.Step) -> tuple[str, str, str] | None:
    """Its type, revision and cause."""
    if (saved := stack.saved_plan) and isinstance(step, steps.Suspended | steps.Invalid | steps.AwaitSource):
        return saved.type, saved.commit, saved.cause
    match step:
        case steps.Run(desired, revision, due) if not due.drift_check:
            return desired.update_type, revision, due.why
        case steps.AwaitApproval(_, saved):
            return saved.type, saved.commit, saved.cause
        case steps.Failed(desired, retry) if retry and stack.last_update:
            return desired.update_type, stack.last_update.last_attempted_commit, retry.why
    return None
