"""Takes the result of a finished Update into its Stack's status."""

from ebbtide.common.documents import parse_json
from ebbtide.common.times import format_time
from ebbtide.controllers.stack import drift, render
from ebbtide.controllers.stack.wish import last_update
from ebbtide.kube import conditions
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import Obj, annotation, compact, dig, secret_data
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.schema import CurrentUpdate
from ebbtide.resources.update import asks, findings, runs
from ebbtide.runtime.plan import KubeEvent

# Every reader of the Stack pays for its status, so large outputs stay in their Secret.
MAX_OUTPUT_BYTES = 128 * 1024
_ABOUT_STATE = (runs.STATE_DURABLE, runs.STATE_ON_POD, runs.TRACKS_RESOURCES, findings.TYPE)


def current_update(stack: Obj) -> CurrentUpdate | None:
    found = dig(stack, "status", "currentUpdate")
    return CurrentUpdate.model_validate(found, extra="ignore") if dig(found, "name") else None


def without_current(stack: Obj) -> Obj:
    return stack | {"status": {key: value for key, value in stack["status"].items() if key != "currentUpdate"}}


def fold(
    stack: Obj, current: CurrentUpdate, update: Obj, outputs: Obj | None, now: float
) -> tuple[Obj, list[KubeEvent]]:
    """The Stack as it is with the result in its status."""
    stack, reason, previous = without_current(stack), runs.outcome(update), last_update(stack)
    if reason == runs.CANCELED:  # It never started, so it is no attempt.
        return stack, []
    if render.is_drift_check(current.name):
        return drift.fold_check(stack, update, now)
    succeeded, result = reason == runs.SUCCEEDED, update["status"]
    same_wish = previous is not None and (
        (previous.generation, previous.reconcile_request, previous.last_attempted_commit)
        == (current.generation, current.reconcile_request, current.commit)
    )
    is_retry = same_wish and not findings.is_accepted(stack)
    last = compact(
        name=current.name,
        generation=current.generation,
        reconcileRequest=current.reconcile_request,
        type=dig(update, "spec", "type"),
        state="succeeded" if succeeded else "failed",
        message=result.get("message"),
        permalink=result.get("permalink"),
        lastAttemptedCommit=current.commit,
        lastSuccessfulCommit=current.commit if succeeded else previous and previous.last_successful_commit,
        lastResyncTime=format_time(now),
        failures=previous.failures + 1 if previous and is_retry and previous.state == "failed" and not succeeded else 0,
    )
    facts = [
        Condition(runs.LAST_SUCCEEDED, succeeded, reason),
        drift.found_by(update),
        *(conditions.find(update, type_) for type_ in _ABOUT_STATE),
        asks.claimed(key) if (key := asks.claim_of(update, granted=True)) else None,
    ]
    status = stack["status"] | compact(
        lastUpdate=last,
        projectInfo=result.get("projectInfo"),
        conditions=conditions.merged(
            stack, filter(None, facts), now, drop=[findings.TYPE, *[drift.DRIFTED] * succeeded]
        ),
    )
    if succeeded and outputs is not None:
        status["outputs"] = _shown(outputs)
    message = f"The {last.get('type')} {current.name} {last['state']}. {result.get('message', '')}".strip()
    notice = KubeEvent(
        View(stack, STACK), "StackCreated" if succeeded else "StackUpdateFailure", message, not succeeded
    )
    return stack | {"status": status}, [notice]


def _shown(secret: Obj) -> Obj:
    shown: Obj = {}
    room, data = MAX_OUTPUT_BYTES, secret_data(secret)
    try:
        hidden = set(parse_json((annotation(secret, names.SECRET_OUTPUTS) or "[]").encode()))
        for key in sorted(data, key=lambda key: len(data[key])):
            if key in hidden:
                shown[key] = "[secret]"
            elif (room := room - len(data[key])) < 0:
                shown[key] = f"[too large: see the Secret {secret['metadata']['name']}]"
            elif (value := parse_json(data[key])) is not None:  # The API server would drop a null, at every write.
                shown[key] = value
    except (ValueError, TypeError):  # Someone edited the Secret, so which values are secret is unknown.
        return dict.fromkeys(data, "[secret]")
    return shown
