"""A Stack that has a run to start, or one under way."""

from dataclasses import replace

from ebbtide import takeover
from ebbtide.controllers.stack import render
from ebbtide.controllers.stack.decision import Decision, Labels, Standing, stalled, working
from ebbtide.controllers.stack.desired import Desired
from ebbtide.controllers.stack.inputs import record
from ebbtide.controllers.stack.lifecycle import cancel, destroy, drift, schedule, state_claim, steps
from ebbtide.controllers.stack.observed import Observed
from ebbtide.kube.kinds import SECRET
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE
from ebbtide.resources.stack.schema import CurrentUpdate
from ebbtide.resources.stack.update_names import is_drift_check, is_plan, new_update_name
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView
from ebbtide.runtime import children, plan
from ebbtide.runtime.plan import KubeEvent, Plan, Write

#: A Stack whose pod takes longer gives its slot to another, and asks again once the pod is ready.
POD_TIMEOUT = 600
_QUEUED = Decision(
    Standing("Reconciling", "WaitingForSlot", "Waiting until fewer Stacks are running."), Labels(needs_slot=True)
)


def start(observed: Observed, step: steps.Run) -> Decision:
    decision = _prepare(observed, step)
    return drift.still_ready(observed.stack, decision) if step.due.drift_check else decision


def follow(observed: Observed, step: steps.AwaitRun) -> Decision:
    decision = _follow(observed, step.current)
    in_sync = is_drift_check(step.current.name) and observed.stack.is_unchanged_since(step.current)
    return drift.still_ready(observed.stack, decision) if in_sync else decision


def _prepare(observed: Observed, step: steps.Run) -> Decision:
    """Gets a slot and a ready workspace, and then begins."""
    stack, workspace, desired = observed.stack, observed.workspace, step.desired
    if obstacle := _obstacle(observed, desired):
        return obstacle
    wanted = observed.sizing.applied_to(
        destroy.workspace(observed, step)
        if stack.is_deleting
        else desired.workspace_at(step.revision, observed.artifact)
    )
    fits = workspace is not None and render.is_as_wanted(workspace, wanted)
    secrets = [*_inline_secrets(observed, desired), *(plan.create(SECRET, each) for each in observed.inputs.missing)]
    unready = _unready(workspace, observed.now) if workspace and fits else None
    if unready and not unready.labels.needs_slot and not secrets:
        return unready  # Before the cap, as a workspace that cannot run must hold no slot.
    if observed.slots and not observed.has_slot and not observed.slots.is_free_for(stack):
        return _QUEUED
    if workspace and (workspace.is_deleting or children.is_leftover(workspace, stack)):
        return working("Waiting for the previous workspace to go.")
    if workspace and takeover.is_inherited(workspace):
        replacing = Plan([] if workspace.assignment else [plan.delete(workspace)])
        return replace(working("Replacing the Pulumi operator's workspace."), then=replacing)
    if workspace is None or not fits or secrets:
        writes = [*secrets, *([] if fits else children.ensure(WORKSPACE, wanted, workspace))]
        # A change of metadata alone brings no event from the Workspace, so look again.
        return replace(working("Waiting for the workspace."), first=writes, then=Plan(again=workspace is not None))
    return unready or _begin(observed, step, workspace)


def _begin(observed: Observed, step: steps.Run, workspace: WorkspaceView) -> Decision:
    """The status names the Update before it is made, so of two invocations only one can make it."""
    stack = observed.stack
    name = new_update_name(stack, step.purpose)
    current = CurrentUpdate(
        name=name, generation=stack.generation, reconcileRequest=stack.reconcile_request, commit=step.revision
    )
    update, writes = _new_update(observed, step.desired, current, workspace)
    detected = KubeEvent(stack, "StackUpdateDetected", f"Starting {_what(update)} {name}: {step.due.why}.")
    return replace(_under_way(update, current), then=Plan(writes, [detected]))


def _follow(observed: Observed, current: CurrentUpdate) -> Decision:
    """A run that has started is always awaited. One that has not is dropped once it is outdated."""
    stack, desired, update, workspace = observed.stack, observed.desired, observed.update, observed.workspace
    if update and update.is_running:
        answer = cancel.interrupt if stack.wants_cancel else state_claim.answer
        return answer(observed, update, _under_way(update, current))
    if (
        isinstance(desired, Desired)
        and _is_wanted(observed, desired, current)
        and workspace
        and not workspace.is_deleting
    ):
        if update and update.fits(workspace):
            decision = _unready(workspace, observed.now) or _under_way(update, current)
            # Under a cap, a Stack that is stuck gives its slot back, and the Update would later run without one.
            if decision.labels.needs_slot or observed.slots is None:
                return replace(decision, standing=replace(decision.standing, current_update=current))
        wanted = observed.sizing.applied_to(desired.workspace_at(current.commit, observed.artifact))
        if update is None and children.is_current(wanted, workspace):
            update, writes = _new_update(observed, desired, current, workspace)
            return replace(_under_way(update, current), first=writes)
    dropping = "Dropping a run that is outdated before it began."
    if update is None:
        return replace(working(dropping), then=Plan(again=True))
    # This fails as stale if an agent claims the Update first.
    canceled = update.status_complete(runs.DROPPED, "The Stack or its Workspace changed first.", observed.now)
    return replace(working(dropping, current), then=Plan(plan.set_status(update, canceled), again=True))


def _is_wanted(observed: Observed, desired: Desired, current: CurrentUpdate) -> bool:
    stack, saved = observed.stack, observed.stack.saved_plan
    if desired.suspended or stack.wants_cancel or not stack.is_unchanged_since(current):
        return False
    if saved:
        return not saved.is_held_under(desired.approval) and observed.now < schedule.expiry(saved, desired)
    return not desired.plans_first or is_plan(current.name) or is_drift_check(current.name)


def _new_update(
    observed: Observed, desired: Desired, current: CurrentUpdate, workspace: WorkspaceView
) -> tuple[UpdateView, list[Write]]:
    saved, due = observed.stack.saved_plan, schedule.next_run(observed.stack, desired, current.commit)
    cause = saved.cause if saved else due.why if due else ""
    body = render.update(observed.stack, desired.spec, current.name, workspace, cause)
    return UpdateView(body), [*record.keep(observed.stack, desired, observed.inputs), plan.create(UPDATE, body)]


def _under_way(update: UpdateView, current: CurrentUpdate) -> Decision:
    return working(f"Running {_what(update)} {update.name}.", current)


def _what(update: UpdateView) -> str:
    return "plan" if update.is_plan else update.type


def _obstacle(observed: Observed, desired: Desired) -> Decision | None:
    workspace = observed.workspace
    inline = observed.inline_secrets if desired.inline_secrets else None
    inputs = observed.inputs.secret if observed.inputs.found else None
    for child in (workspace, inline, inputs):
        if child and children.is_foreign(child, observed.stack, names.STACK_LABEL):
            return stalled(
                "WorkspaceFailed", f"A {child.kind.name} named {child.name} exists, and is not this Stack's."
            )
    if workspace and takeover.is_inherited(workspace) and (risk := takeover.state_at_risk(workspace)):
        return stalled(runs.STATE_AT_RISK, risk)
    return None


def _inline_secrets(observed: Observed, desired: Desired) -> list[Write]:
    live = observed.inline_secrets
    if desired.inline_secrets:
        return children.ensure(SECRET, desired.inline_secrets, live)
    return [plan.delete(live)] if live and live.owner(STACK) and not live.is_deleting else []


def _unready(workspace: WorkspaceView, now: float) -> Decision | None:
    ready, problem = workspace.condition("Ready"), workspace.condition("Stalled")
    if not workspace.is_observed or ready is None:
        return working("Waiting for the workspace.")
    if problem and problem.status:
        reason = problem.reason if problem.reason == runs.STATE_AT_RISK else "WorkspaceFailed"
        return stalled(reason, f"{problem.reason}: {problem.message}")
    if ready.status:
        return None
    is_overdue = now > (workspace.changed_at("Ready") or now) + POD_TIMEOUT
    waiting = working(f"Waiting for the workspace. {ready.message}".strip())
    return replace(waiting, labels=Labels(needs_slot=not is_overdue))
