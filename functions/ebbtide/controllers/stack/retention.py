"""Updates as records: held until their result is recorded, then kept for their TTL."""

import time

from ebbtide import takeover
from ebbtide.common.errors import BadInput
from ebbtide.common.times import parse_duration
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.kube import discovery
from ebbtide.kube.errors import ApiError
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update import runs
from ebbtide.resources.update.schema import problem_with
from ebbtide.resources.update.view import UpdateView
from ebbtide.runtime import plan
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.plan import Plan, Write

_LONGEST_TIMER = 900


def reconcile(context: Context[StackSettings], key: Key) -> Plan:
    if (update := context.kube.read(UpdateView, *key)) is None:
        return Plan()
    try:
        stack = context.kube.read(StackView, key.namespace, owner.name) if (owner := update.owner(STACK)) else None
    except ApiError as error:
        if error.code != 404 or not update.is_deleting or discovery.verbs(context.kube, STACK):
            raise
        stack = None  # It went with its CRD, and that of the Updates may be waiting for this one.
    current, saved = (stack.current_update, stack.saved_plan) if stack else (None, None)
    needed = (saved and saved.update, stack and stack.telling_check)
    if update.name in needed and not _is_held(update):  # Its plan, or the log of the drift, would go with it.
        return Plan()
    return decide(update, current is not None and current.name == update.name, time.time())


def decide(update: UpdateView, is_current: bool, now: float) -> Plan:
    """`is_current` says whether a Stack is waiting for this Update's result."""
    if ending := _ending(update, is_current):
        return Plan(plan.set_status(update, update.status_complete(*ending, now)), again=True)
    if not update.is_complete:
        return Plan(_enlist(update))
    if is_current:
        return Plan()
    expires = None if update.is_deleting else _expiry(update)
    # The resync finds a later one in time. On SQS, a day's timer would be sent again 96 times.
    timer = expires if expires is not None and expires - now <= _LONGEST_TIMER else None
    if _is_held(update):
        kept = [finalizer for finalizer in update.finalizers if finalizer != names.STACK_FINALIZER]
        return Plan([plan.patch_metadata(update, finalizers=kept, labels={names.PENDING_ON: None})], requeue_at=timer)
    if expires is not None and expires <= now:
        return Plan([plan.delete(update)])
    return Plan(requeue_at=timer)


def due(update: UpdateView, now: float) -> float | None:
    return now if not update.is_complete or _is_held(update) else _expiry(update)


def _ending(update: UpdateView, is_current: bool) -> tuple[str, str] | None:
    """The reason and message, for an Update that no agent will complete."""
    if takeover.is_abandoned(update):
        return runs.ABORTED, "The Pulumi operator stopped during the run."
    if not update.is_pending:
        return None
    if update.is_deleting:
        return runs.DROPPED, "It was deleted before it began."
    if update.belongs_to_stack and not is_current:
        return runs.DROPPED, "Its Stack no longer waits for it."
    return (runs.SPEC_INVALID, problem) if (problem := problem_with(update.raw)) else None


def _enlist(update: UpdateView) -> list[Write]:
    """The label lets a workspace find an Update that a user made. The finalizer keeps it for its result."""
    if not update.is_pending or update.pending_on == update.workspace_name:
        return []
    held = sorted({*update.finalizers, names.STACK_FINALIZER})
    return [plan.patch_metadata(update, finalizers=held, labels={names.PENDING_ON: update.workspace_name})]


def _is_held(update: UpdateView) -> bool:
    return names.STACK_FINALIZER in update.finalizers or update.pending_on is not None


def _expiry(update: UpdateView) -> float | None:
    ttl, completed = update.ttl_after_completed, update.changed_at("Complete")
    try:
        return completed + parse_duration(ttl) if ttl and completed else None
    except BadInput:  # In doubt, delete nothing.
        return None
