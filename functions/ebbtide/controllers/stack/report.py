"""What the commands and the status page say of a Stack: where it stands, and what happens to it next."""

import json
from typing import NamedTuple

from pydantic.alias_generators import to_camel

from ebbtide.common.times import format_time
from ebbtide.controllers.stack.decide import decide
from ebbtide.controllers.stack.desired import Desired, desired_or_error
from ebbtide.controllers.stack.lifecycle import schedule, steps
from ebbtide.controllers.stack.lifecycle.schedule import DueRun
from ebbtide.controllers.stack.lifecycle.steps import next_step
from ebbtide.controllers.stack.observe import observe
from ebbtide.controllers.stack.plans.answer import not_current
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.controllers.stack.sizing import advised
from ebbtide.controllers.stack.sources import revisions
from ebbtide.controllers.stack.tree_order import Branch, in_tree_order
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import Obj
from ebbtide.resources import names
from ebbtide.resources.kinds import UPDATE, WORKSPACE
from ebbtide.resources.plan.document import DOCUMENT_FORM
from ebbtide.resources.plan.view import PlanView
from ebbtide.resources.stack.schema import LastUpdate
from ebbtide.resources.stack.update_names import plan_id
from ebbtide.resources.stack.view import AWAITING_APPROVAL, CANCELLED, DRIFTED, RECLAIMED, SIZED, StackView
from ebbtide.resources.update import runs
from ebbtide.resources.update.records import ACTIONS
from ebbtide.runtime.controller import Context, Key

__all__ = [
    "Branch",
    "Forecast",
    "Summary",
    "Upcoming",
    "advised",
    "explain",
    "forecast",
    "history",
    "in_tree_order",
    "not_current",
    "shown_plan",
    "summary",
    "upcoming",
]

_NOT_OBSERVED = "The functions have not seen this spec yet. If that lasts, check that `ebbtide serve` is running."
_STATES = (CANCELLED, "Stalled", "Suspended", AWAITING_APPROVAL, "Reconciling", "Ready")
_ONCE_READY = "as soon as the workspace is ready"
_WAITS = {
    "WaitingForSlot": "when its turn comes",
    "PrerequisiteNotSatisfied": "after its prerequisites",
    "WaitingForDependents": "after the Stacks below it",
}


class Summary(NamedTuple):
    namespace: str
    name: str
    state: str
    reason: str
    message: str
    workspace: str | None
    commit: str | None
    last_run: str | None
    last_result: str | None
    drift: str | None
    #: The Stacks that it names as prerequisites, or whose outputs it uses.
    after: list[str]

    def as_json(self) -> Obj:
        return {to_camel(name): value for name, value in self._asdict().items()}


class Upcoming(NamedTuple):
    what: str
    at: float | None = None


class Forecast(NamedTuple):
    would: str
    why: str


def summary(stack: StackView) -> Summary:
    workspace, drifted, last = stack.condition(RECLAIMED), stack.condition(DRIFTED), stack.last_update or LastUpdate()
    state = _state(stack)
    return Summary(
        stack.namespace,
        stack.name,
        state.type,
        state.reason,
        state.message,
        workspace.reason if workspace else None,
        last.last_successful_commit or None,
        last.last_resync_time or None,
        last.state or None,
        drifted.message if drifted and drifted.status else None,
        sorted(stack.upstream),
    )


def explain(stack: StackView, now: float) -> Obj:
    """The JSON of `ebbtide explain`."""
    storage = stack.condition(runs.STATE_ON_POD if stack.holds(runs.STATE_ON_POD) else runs.STATE_DURABLE)
    tracks, sized = stack.condition(runs.TRACKS_RESOURCES), stack.condition(SIZED)
    return summary(stack).as_json() | {
        "lastUpdate": stack.status.get("lastUpdate"),
        "stateStorage": storage.message if storage else None,
        "tracks": tracks.message if tracks else None,
        "sizing": sized.message if sized else None,
        "outputs": stack.outputs,
        "next": [{"what": what, "at": format_time(at) if at else None} for what, at in upcoming(stack, now)],
    }


def history(stack: StackView) -> list[Obj]:
    """The JSON of `ebbtide history`, with the newest run first."""
    return [
        {
            "update": run.update or None,
            "type": run.type,
            "endedAt": format_time(run.ended_at),
            "commit": run.commit or None,
            "cause": run.cause or None,
            "changes": dict(zip(ACTIONS, run.counts, strict=False)) if run.counts else None,
            "plan": run.plan or None,
            "approver": run.by if run.by and run.result != runs.PLAN_REJECTED else None,
            "rejectedBy": run.by if run.result == runs.PLAN_REJECTED else None,
            "seconds": run.seconds,
            "result": {runs.SUCCEEDED: "Succeeded", runs.FAILED: "Failed"}.get(run.result, run.result),
        }
        for run in stack.history.runs
    ]


def shown_plan(found: PlanView, stack: StackView | None = None) -> Obj | None:
    """The JSON of `ebbtide plan`. `stack` holds the plan, unless it is a preview."""
    if found.document is None:
        return None
    held, desired = (stack.held_plan, desired_or_error(stack)) if stack else (None, None)
    expires = format_time(schedule.expiry(held, desired)) if held and isinstance(desired, Desired) else None
    about = {
        "id": found.name if found.is_preview else plan_id(found.name),
        "type": held.type if held else "up",
        "commit": (held.commit if held else found.commit) or None,
        "expiresAt": expires,
    }
    return about | {
        key: value for key, value in json.loads(DOCUMENT_FORM.encode(found.document)).items() if key != "format"
    }


def upcoming(stack: StackView, now: float) -> list[Upcoming]:
    match next_step(stack, desired_or_error(stack), None if stack.is_deleting else revisions.stored(stack), now):
        case steps.AwaitRun(current):
            follow = f"Follow it with `ebbtide logs -f {stack.name}`."
            return [Upcoming(f"The result of {current.name} is recorded when it ends. {follow}")]
        case steps.Release(destroyed):
            resources = "are destroyed" if destroyed else "stay"
            return [Upcoming(f"The Stack goes once its workspace is idle. Its resources {resources}.")]
        case steps.Invalid():
            return [Upcoming("Nothing runs until the spec is corrected.")]
        case steps.Suspended():
            return [Upcoming(f"Nothing happens until `ebbtide resume {stack.name}` removes {names.SUSPEND}.")]
        case steps.AwaitApproval(desired, saved):
            return [
                Upcoming(f"{saved.type} runs after `ebbtide approve {stack.name} {saved.id}`: {saved.cause}."),
                Upcoming("That plan expires, and a new one is made.", schedule.expiry(saved, desired)),
            ]
        case steps.AwaitSource():
            return [Upcoming("Nothing runs until the source can be read.")]
        case steps.Run(desired, _, due) | steps.Failed(desired, due) | steps.Idle(desired, due):
            return _timeline(stack, desired, due, now)


def forecast(context: Context[StackSettings], key: Key) -> Forecast | None:
    """What the controller would do now. It reads as the controller does, and writes nothing."""
    if (observed := observe(context, key)) is None:
        return None
    stack, writes = observed.stack, decide(observed).writes
    if stack.is_deleting and (observed.uninstalled or not stack.destroys_on_finalize):
        return Forecast("let it go", "It is being deleted, and its resources stay.")
    status = next((each.body for each in writes if each.verb == "status" and each.ref == stack.ref), stack.status)
    then = summary(stack.with_status(status))
    if then.state == "Reconciling":
        return Forecast("destroy" if stack.is_deleting else "run", then.message)
    if then.state == "Ready" and any(write.ref.kind in (WORKSPACE, UPDATE) for write in writes):
        return Forecast("reclaim the workspace" if then.workspace == "Reclaiming" else "check for drift", then.message)
    return Forecast("stall" if then.state in ("Stalled", CANCELLED) else "do nothing", then.message)


def _state(stack: StackView) -> Condition:
    for state in _STATES if stack.is_observed else ():
        if (found := stack.condition(state)) and found.status:
            return found
    return Condition("Pending", True, "NotObserved", _NOT_OBSERVED)


def _timeline(stack: StackView, desired: Desired, due: DueRun | None, now: float) -> list[Upcoming]:
    timed = [_next_run(stack, desired, due, now)]
    if desired.git and not stack.is_deleting and (polled_at := schedule.poll_time(desired, now)):
        timed.append(Upcoming(f"{desired.git.ref or 'HEAD'} is checked for new commits.", polled_at))
    if not stack.holds(RECLAIMED) and (reclaim_at := schedule.reclaim_time(stack, desired)):
        timed.append(Upcoming("The workspace is reclaimed.", reclaim_at))
    last = [Upcoming("The Stack goes once its destroy has succeeded.")] if stack.is_deleting else []
    return [*sorted(timed, key=lambda each: each.at or 0), *last]


def _next_run(stack: StackView, desired: Desired, due: DueRun | None, now: float) -> Upcoming:
    if due is None:
        return Upcoming(f"No run is due until something changes, or `ebbtide reconcile {stack.name}`.")
    type_, state = "preview" if due.drift_check else desired.update_type, _state(stack)
    if due.at > now:
        return Upcoming(f"{type_} runs: {due.why}.", due.at)
    when = "once the problem is fixed" if state.type == "Stalled" else _WAITS.get(state.reason, _ONCE_READY)
    return Upcoming(f"{type_} runs {when}: {due.why}.")
