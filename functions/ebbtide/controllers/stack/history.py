"""Updates as records: held until their result is taken, then kept for their TTL."""

import time

from ebbtide.common.errors import BadInput
from ebbtide.common.times import parse_duration, parse_time
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.kube import conditions, discovery
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import Obj, dig, finalizers, is_deleting, label
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE
from ebbtide.resources.update import runs
from ebbtide.resources.update.schema import problem_with
from ebbtide.runtime import plan
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.plan import Plan, Write

NAME = "history"
_LONGEST_TIMER = 900


def reconcile(context: Context[StackSettings], key: Key) -> Plan:
    ref = UPDATE.ref(*key)
    if (update := context.kube.get(ref)) is None:
        return Plan()
    owner = STACK.owner_of(update)
    try:
        stack = context.kube.get(STACK.ref(ref.namespace, owner["name"])) if owner else None
    except ApiError as error:
        if error.code != 404 or not is_deleting(update) or discovery.verbs(context.kube, STACK):
            raise
        stack = None  # It went with its CRD, and that of the Updates may be waiting for this one.
    return decide(update, dig(stack, "status", "currentUpdate", "name") == ref.name, time.time())


def decide(update: Obj, is_current: bool, now: float) -> Plan:
    """`is_current` says whether a Stack is waiting for this Update's result."""
    if runs.is_running(update) and not runs.has_agent(update):
        ended = runs.finished(update, runs.ABORTED, "The Pulumi operator stopped during the run.", now)
        return Plan(plan.set_status(View(update, UPDATE), ended), again=True)
    if not runs.is_complete(update):
        writes = _refusal(update, is_current, now) if runs.is_waiting(update) else []
        return Plan(writes, again=True) if writes else Plan(_enlist(update))
    if is_current:
        return Plan()
    expires = None if is_deleting(update) else _expiry(update)
    # The sweep finds a later one in time. On SQS, a day's timer would be sent again 96 times.
    timer = expires if expires is not None and expires - now <= _LONGEST_TIMER else None
    if _is_held(update):
        kept = [finalizer for finalizer in finalizers(update) if finalizer != names.STACK_FINALIZER]
        release = plan.patch_metadata(View(update, UPDATE), finalizers=kept, labels={names.PENDING_ON: None})
        return Plan([release], requeue_at=timer)
    if expires is not None and expires <= now:
        return Plan([plan.delete(View(update, UPDATE))])
    return Plan(requeue_at=timer)


def cancel(update: Obj, message: str, now: float) -> list[Write]:
    """Fails as stale if an agent claims the Update first."""
    return plan.set_status(View(update, UPDATE), runs.finished(update, runs.CANCELED, message, now))


def sweep_time(update: Obj, now: float) -> float | None:
    return now if not runs.is_complete(update) or _is_held(update) else _expiry(update)


def _refusal(update: Obj, is_current: bool, now: float) -> list[Write]:
    if is_deleting(update):
        return cancel(update, "It was deleted before it began.", now)
    if runs.belongs_to_stack(update) and not is_current:
        return cancel(update, "Its Stack no longer waits for it.", now)
    if problem := problem_with(update):
        return plan.set_status(View(update, UPDATE), runs.finished(update, runs.SPEC_INVALID, problem, now))
    return []


def _enlist(update: Obj) -> list[Write]:
    """The label lets a workspace find an Update that a user made. The finalizer keeps it for its result."""
    workspace = dig(update, "spec", "workspaceName")
    if not runs.is_waiting(update) or label(update, names.PENDING_ON) == workspace:
        return []
    held = sorted({*finalizers(update), names.STACK_FINALIZER})
    return [plan.patch_metadata(View(update, UPDATE), finalizers=held, labels={names.PENDING_ON: workspace})]


def _is_held(update: Obj) -> bool:
    return names.STACK_FINALIZER in finalizers(update) or label(update, names.PENDING_ON) is not None


def _expiry(update: Obj) -> float | None:
    ttl, completed = dig(update, "spec", "ttlAfterCompleted"), conditions.changed_at(update, "Complete")
    try:
        return parse_time(completed) + parse_duration(ttl) if ttl and completed else None
    except BadInput:  # In doubt, delete nothing.
        return None
