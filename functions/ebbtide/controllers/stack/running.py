"""A Stack that has a run to start, or one under way."""

from dataclasses import replace

from ebbtide import takeover
from ebbtide.controllers.stack import claims, history, inputs, render
from ebbtide.controllers.stack.observe import Seen
from ebbtide.controllers.stack.schedule import Run
from ebbtide.controllers.stack.verdict import Verdict, working
from ebbtide.controllers.stack.wish import Wish, is_for_present_spec, request_of
from ebbtide.kube import conditions
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import Obj, compact, is_deleting, is_observed
from ebbtide.kube.view import View
from ebbtide.pods.specs import declared_risk
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE
from ebbtide.resources.stack.schema import CurrentUpdate
from ebbtide.resources.update import runs
from ebbtide.resources.workspace.schema import SOURCES
from ebbtide.runtime import children, plan
from ebbtide.runtime.plan import KubeEvent, Write

# What decides a run's effect. Elsewhere a webhook may have its say without holding the run up.
_ESSENTIAL = (*SOURCES, "stacks")
_QUEUED = Verdict("Reconciling", "WaitingForSlot", "Waiting until fewer Stacks are running.", needs_slot=True)


def start(seen: Seen, wish: Wish, wanted: Obj, revision: str, run: Run) -> Verdict:
    """`wanted` is the Workspace for that revision."""
    stack, workspace = seen.stack, seen.workspace
    if obstacle := _obstacle(seen, wish):
        return obstacle
    essential = {key: wanted["spec"].get(key) for key in _ESSENTIAL}
    fits = (
        workspace
        and children.is_current(wanted, View(workspace, WORKSPACE))
        and children.contains(workspace["spec"], essential)
    )
    secrets = [*_keep_inline_secrets(seen, wish), *(plan.create(SECRET, each) for each in seen.inputs.missing)]
    waiting = _unready(workspace) if workspace and fits else None
    if waiting and waiting.state == "Stalled" and not secrets:
        return waiting  # Before the cap, as a workspace that cannot run must hold no slot.
    if seen.has_slot is False:
        return _QUEUED
    if workspace and (is_deleting(workspace) or children.is_leftover(View(workspace, WORKSPACE), View(stack, STACK))):
        return working("Waiting for the previous workspace to go.")
    if workspace and takeover.is_inherited(View(workspace, WORKSPACE)):
        replacing = [] if runs.Assignment.of(workspace) else [plan.delete(View(workspace, WORKSPACE))]
        return replace(working("Replacing the Pulumi operator's workspace."), after=replacing)
    if workspace is None or not fits or secrets:
        # A change of metadata alone brings no event from the Workspace, so look again.
        writes = [
            *secrets,
            *([] if fits else children.ensure(WORKSPACE, wanted, View(workspace, WORKSPACE) if workspace else None)),
        ]
        return replace(working("Waiting for the workspace."), before=writes, again=workspace is not None)
    if waiting:
        return waiting
    update = render.update(stack, wish.spec, render.update_name(stack, drift_check=run.drift_check), workspace)
    current = compact(
        name=update["metadata"]["name"],
        generation=stack["metadata"]["generation"],
        reconcileRequest=request_of(stack),
        commit=revision,
    )
    detected = f"Starting {update['spec']['type']} {current['name']}: {run.why}."
    return replace(
        _under_way(update),
        fields={"currentUpdate": current},
        after=[*inputs.keep(stack, wish, seen.inputs), plan.create(UPDATE, update)],
        events=[KubeEvent(View(stack, STACK), "StackUpdateDetected", detected)],
    )


def follow(seen: Seen, current: CurrentUpdate) -> Verdict:
    """A run that has started is always awaited. One that has not is dropped once it is outdated."""
    stack, wish, update, workspace = seen.stack, seen.wish, seen.update, seen.workspace
    if update and runs.is_running(update):
        return (
            claims.answer(stack, update, seen.claim, _under_way(update), seen.now) if seen.claim else _under_way(update)
        )
    unchanged = is_for_present_spec(stack, current)
    if unchanged and isinstance(wish, Wish) and not wish.suspended and workspace and not is_deleting(workspace):
        if update and runs.fits(update, workspace):
            verdict = _unready(workspace) or _under_way(update)
            if verdict.state != "Stalled" or seen.has_slot is None:  # Otherwise it would run later, with no slot.
                return verdict
        wanted = seen.sizing.applied_to(wish.workspace_at(current.commit, seen.artifact))
        if update is None and children.is_current(wanted, View(workspace, WORKSPACE)):
            update = render.update(stack, wish.spec, current.name, workspace)
            return replace(
                _under_way(update), before=[*inputs.keep(stack, wish, seen.inputs), plan.create(UPDATE, update)]
            )
    dropping = replace(working("Dropping a run that is outdated before it began."), again=True)
    if update is None:
        return replace(dropping, fields={"currentUpdate": None})
    return replace(dropping, after=history.cancel(update, "The Stack or its Workspace changed first.", seen.now))


def _obstacle(seen: Seen, wish: Wish) -> Verdict | None:
    workspace = seen.workspace
    inline = seen.inline_secrets if wish.inline_secrets else None
    record = seen.inputs.secret if seen.inputs.found else None
    for kind, child in ((WORKSPACE, workspace), (SECRET, inline), (SECRET, record)):
        if child and children.is_foreign(View(child, kind), View(seen.stack, STACK), names.STACK_LABEL):
            message = f"A {kind.name} named {child['metadata']['name']} exists, and is not this Stack's."
            return Verdict("Stalled", "WorkspaceFailed", message)
    if (
        workspace
        and takeover.is_inherited(View(workspace, WORKSPACE))
        and (risk := declared_risk(workspace.get("spec", {})))
    ):
        return Verdict("Stalled", runs.STATE_AT_RISK, f"{risk.message} {runs.INHERITED_REMEDY}")
    return None


def _keep_inline_secrets(seen: Seen, wish: Wish) -> list[Write]:
    if wish.inline_secrets:
        return children.ensure(
            SECRET, wish.inline_secrets, View(seen.inline_secrets, SECRET) if seen.inline_secrets else None
        )
    ours = seen.inline_secrets and STACK.owner_of(seen.inline_secrets) and not is_deleting(seen.inline_secrets)
    return [plan.delete(View(seen.inline_secrets, SECRET))] if seen.inline_secrets and ours else []


def _under_way(update: Obj) -> Verdict:
    return working(f"Running {update['spec']['type']} {update['metadata']['name']}.")


def _unready(workspace: Obj) -> Verdict | None:
    ready, stalled = conditions.find(workspace, "Ready"), conditions.find(workspace, "Stalled")
    if not is_observed(workspace) or ready is None:
        return working("Waiting for the workspace.")
    if stalled and stalled.status:
        reason = stalled.reason if stalled.reason == runs.STATE_AT_RISK else "WorkspaceFailed"
        return Verdict("Stalled", reason, f"{stalled.reason}: {stalled.message}")
    return None if ready.status else working(f"Waiting for the workspace. {ready.message}".strip())
