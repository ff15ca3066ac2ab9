"""Records the result of a finished Update in its Stack's status."""

from ebbtide.common.documents import parse_json
from ebbtide.common.times import format_time
from ebbtide.controllers.stack import wakes
from ebbtide.controllers.stack.lifecycle import drift
from ebbtide.controllers.stack.observed import Observed
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import Obj, compact
from ebbtide.kube.secrets import SecretView
from ebbtide.resources import names
from ebbtide.resources.stack.schema import CurrentUpdate
from ebbtide.resources.stack.update_names import is_drift_check
from ebbtide.resources.stack.view import DRIFTED, StackView
from ebbtide.resources.update import records, runs
from ebbtide.resources.update.records import StateClaim
from ebbtide.resources.update.view import UpdateView
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import KubeEvent, Plan

# Every reader of the Stack pays for its status, so large outputs stay in their Secret.
MAX_OUTPUT_BYTES = 128 * 1024
_ABOUT_STATE = (runs.STATE_DURABLE, runs.STATE_ON_POD, runs.TRACKS_RESOURCES, records.NEEDS_ACCEPTANCE)


def record(observed: Observed) -> tuple[StackView, Plan]:
    """The Stack with the result in its status, and the Events and markers that are due once that is written."""
    stack, update = observed.stack, observed.update
    if not ((current := stack.current_update) and update and update.is_complete):
        return stack, Plan()
    stack = stack.with_status({key: value for key, value in stack.status.items() if key != "currentUpdate"})
    markers = [Wake(wakes.RETENTION, stack.namespace, current.name)]
    if update.outcome == runs.SUCCEEDED:
        markers.append(Wake(wakes.DEPENDENTS, stack.namespace, stack.name))
    if update.outcome == runs.CANCELED:  # It never started, so it is no attempt.
        return stack, Plan(markers=markers)
    if is_drift_check(current.name):
        stack, events = drift.record_check(stack, update, observed.now)
    else:
        stack, events = _record_sync(stack, current, update, observed.outputs, observed.now)
    return stack, Plan(events=events, markers=markers)


def _record_sync(
    stack: StackView, current: CurrentUpdate, update: UpdateView, outputs: SecretView | None, now: float
) -> tuple[StackView, list[KubeEvent]]:
    succeeded, previous = update.outcome == runs.SUCCEEDED, stack.last_update
    state = "succeeded" if succeeded else "failed"
    last = compact(
        name=current.name,
        generation=current.generation,
        reconcileRequest=current.reconcile_request,
        type=update.type,
        state=state,
        message=update.message,
        permalink=update.permalink,
        lastAttemptedCommit=current.commit,
        lastSuccessfulCommit=current.commit if succeeded else previous and previous.last_successful_commit,
        lastResyncTime=format_time(now),
        failures=0 if succeeded else _failed_retries(stack, current),
    )
    found = [
        Condition(runs.LAST_SUCCEEDED, succeeded, update.outcome),
        drift.found_by(update),
        *map(update.condition, _ABOUT_STATE),
        StateClaim(key).condition(granted=True) if (key := update.granted_state) else None,
    ]
    outdated = [records.NEEDS_ACCEPTANCE, *[DRIFTED] * succeeded]
    merged = stack.conditions_with(filter(None, found), now, drop=outdated)
    status = stack.status | compact(lastUpdate=last, projectInfo=update.project_info, conditions=merged)
    if succeeded and outputs is not None:
        status["outputs"] = _shown(outputs)
    message = f"The {update.type} {current.name} {state}. {update.message}".strip()
    event = KubeEvent(stack, "StackCreated" if succeeded else "StackUpdateFailure", message, warning=not succeeded)
    return stack.with_status(status), [event]


def _failed_retries(stack: StackView, failed: CurrentUpdate) -> int:
    """A run of anything new, or one that a person has accepted, starts the count again."""
    if (last := stack.last_update) is None or last.state != "failed" or stack.is_finding_accepted:
        return 0
    before = last.generation, last.reconcile_request, last.last_attempted_commit
    return last.failures + 1 if before == (failed.generation, failed.reconcile_request, failed.commit) else 0


def _shown(secret: SecretView) -> Obj:
    shown: Obj = {}
    room, data = MAX_OUTPUT_BYTES, secret.data
    try:
        hidden = set(parse_json((secret.annotations.get(names.SECRET_OUTPUTS) or "[]").encode()))
        for key in sorted(data, key=lambda key: len(data[key])):
            if key in hidden:
                shown[key] = "[secret]"
            elif (room := room - len(data[key])) < 0:
                shown[key] = f"[too large: see the Secret {secret.name}]"
            elif (value := parse_json(data[key])) is not None:  # The API server would drop a null, at every write.
                shown[key] = value
    except (ValueError, TypeError):  # Someone edited the Secret, so which values are secret is unknown.
        return dict.fromkeys(data, "[secret]")
    return shown
