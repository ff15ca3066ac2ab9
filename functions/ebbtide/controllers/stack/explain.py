"""A Stack's state, and what will happen to it next, in words."""

from ebbtide.common.errors import BadInput
from ebbtide.common.times import format_time
from ebbtide.controllers.stack import drift, schedule, usage
from ebbtide.controllers.stack.wish import Wish, destroys_on_finalize, read_wish
from ebbtide.kube import conditions
from ebbtide.kube.objects import Obj, dig, is_deleting, is_observed
from ebbtide.resources import names
from ebbtide.resources.update import runs

_NOT_SEEN = "The functions have not seen this spec yet. If that lasts, check that `ebbtide serve` is running."
_ONCE_READY = "as soon as the workspace is ready"
_WAITS = {"WaitingForSlot": "when its turn comes", "PrerequisiteNotSatisfied": "after its prerequisites"}


def summary(stack: Obj) -> Obj:
    state, reason, message = _standing(stack)
    workspace, last = conditions.find(stack, schedule.RECLAIMED), dig(stack, "status", "lastUpdate") or {}
    drifted = conditions.find(stack, drift.DRIFTED)
    return {
        "namespace": stack["metadata"]["namespace"],
        "name": stack["metadata"]["name"],
        "state": state,
        "reason": reason,
        "message": message,
        "workspace": workspace.reason if workspace else None,
        "commit": last.get("lastSuccessfulCommit"),
        "lastRun": last.get("lastResyncTime"),
        "lastResult": last.get("state"),
        "drift": drifted.message if drifted and drifted.status else None,
    }


def explain(stack: Obj, now: float) -> Obj:
    left = conditions.find(stack, runs.STATE_ON_POD)
    storage = left if left and left.status else conditions.find(stack, runs.STATE_DURABLE)
    return summary(stack) | {
        "lastUpdate": dig(stack, "status", "lastUpdate"),
        "stateStorage": storage.message if storage else None,
        "tracks": tracks.message if (tracks := conditions.find(stack, runs.TRACKS_RESOURCES)) else None,
        "sizing": sized.message if (sized := conditions.find(stack, usage.SIZED)) else None,
        "outputs": dig(stack, "status", "outputs") or {},
        "next": [{"what": what, "at": format_time(at) if at else None} for what, at in _next(stack, now)],
    }


def _standing(stack: Obj) -> tuple[str, str, str]:
    if is_observed(stack):
        for state in ("Stalled", "Suspended", "Reconciling", "Ready"):
            if (found := conditions.find(stack, state)) and found.status:
                return state, found.reason, found.message
    return "Pending", "NotObserved", _NOT_SEEN


def _next(stack: Obj, now: float) -> list[tuple[str, float | None]]:
    name = stack["metadata"]["name"]
    if current := dig(stack, "status", "currentUpdate", "name"):
        return [(f"The result of {current} is recorded when it ends. Follow it with `ebbtide logs -f {name}`.", None)]
    if is_deleting(stack) and not destroys_on_finalize(stack):
        return [("The Stack goes once its workspace is idle. Its resources stay.", None)]
    try:
        wish = read_wish(stack)
    except BadInput:
        return [("Nothing runs until the spec is corrected.", None)]
    if wish.suspended:
        return [(f"Nothing happens until `ebbtide resume {name}` removes {names.SUSPEND}.", None)]
    steps = _timed_steps(stack, wish, now)
    if is_deleting(stack):
        steps.append(("The Stack goes once its destroy has succeeded.", None))
    return steps


def _timed_steps(stack: Obj, wish: Wish, now: float) -> list[tuple[str, float | None]]:
    steps: list[tuple[str, float | None]] = []
    run, blocked = schedule.next_run(stack, wish, None), conditions.holds(stack, "Stalled") and is_observed(stack)
    type_ = "preview" if run and run.drift_check else wish.update_type
    if run is None:
        steps.append(
            (f"No run is due until something changes, or `ebbtide reconcile {stack['metadata']['name']}`.", None)
        )
    elif run.at > now:
        steps.append((f"{type_} runs: {run.why}.", run.at))
    else:
        when = "once the problem is fixed" if blocked else _WAITS.get(_standing(stack)[1], _ONCE_READY)
        steps.append((f"{type_} runs {when}: {run.why}.", None))
    if wish.git and not is_deleting(stack) and (poll := schedule.poll_time(wish, now)):
        steps.append((f"{wish.git.ref or 'HEAD'} is checked for new commits.", poll))
    if not conditions.holds(stack, schedule.RECLAIMED) and (reclaim := schedule.reclaim_time(stack, wish)):
        steps.append(("The workspace is reclaimed.", reclaim))
    return sorted(steps, key=lambda step: step[1] or 0)
