"""Where a Stack stands after a pass, and the one place where that becomes its status."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ebbtide.controllers.stack.schedule import RECLAIMED
from ebbtide.controllers.stack.usage import SIZED
from ebbtide.controllers.stack.wish import request_of
from ebbtide.kube import conditions
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import Obj, compact, is_deleting
from ebbtide.kube.view import View
from ebbtide.resources.kinds import STACK, WORKSPACE
from ebbtide.resources.update import runs
from ebbtide.runtime.plan import KubeEvent, Write

_STATES = ("Reconciling", "Stalled", "Suspended")
_NOT_READY = {"Reconciling": "NotReadyInProgress", "Stalled": "NotReadyStalled", "Suspended": "NotReadySuspended"}


@dataclass(frozen=True)
class Verdict:
    state: Literal["Ready", "Reconciling", "Stalled", "Suspended"]
    reason: str
    message: str
    #: Why the workspace is still there, as a reason and a message.
    keeping: tuple[str, str] = ("Kept", "Nothing is reclaimed until the Stack is in sync.")
    facts: Sequence[Condition] = ()
    #: Status fields to set, or with None to remove.
    fields: Obj = field(default_factory=dict)
    #: Writes around that of the status. Those after it are made only if the Stack is still as it was read.
    before: Sequence[Write] = ()
    after: Sequence[Write] = ()
    events: Sequence[KubeEvent] = ()
    requeue_at: float | None = None
    again: bool = False
    #: Whether the Stack counts against the cap on runs, or waits to.
    needs_slot: bool = False
    #: A prerequisite whose success should wake the Stack.
    waits_for: str | None = None
    #: The key of a state that a run asks for. Otherwise the Stack keeps the one that it has.
    claims: str | None = None
    #: Whether the state counts as just entered, even if the status showed it before.
    anew: bool = False


def working(message: str) -> Verdict:
    return Verdict("Reconciling", "StackProcessing", message, ("InUse", ""), needs_slot=True)


def status_for(stack: Obj, verdict: Verdict, workspace: Obj | None, now: float) -> Obj:
    """Reconciling, Stalled and Suspended exclude each other, and are removed when they do not hold."""
    if verdict.state == "Ready":
        states = [Condition("Ready", True, verdict.reason, verdict.message)]
    else:
        states = [
            Condition("Ready", False, _NOT_READY[verdict.state], verdict.message),
            Condition(verdict.state, True, verdict.reason, verdict.message),
        ]
    status = (stack.get("status") or {}) | verdict.fields
    if verdict.anew:
        stack = conditions.without(stack, verdict.state)
    if any(write.ref.kind == WORKSPACE for write in verdict.before) or (
        workspace is not None and not is_deleting(workspace)
    ):
        kept = Condition(RECLAIMED, False, *verdict.keeping)
    else:
        kept = Condition(RECLAIMED, True, "Reclaimed" if status.get("lastUpdate") else "NotCreated")
    return compact(
        **status
        | {
            "observedGeneration": stack["metadata"]["generation"],
            "observedReconcileRequest": request_of(stack),
            "conditions": conditions.merged(stack, [*states, kept, *verdict.facts], now, drop=[*_STATES, SIZED]),
        }
    )


def warnings(stack: Obj, status: Obj) -> list[KubeEvent]:
    """A warning for each bad condition that is new in `status`."""
    after, notices = {"status": status}, []
    if (stalled := conditions.find(after, "Stalled")) and stalled != conditions.find(stack, "Stalled"):
        reason = "StackConfigInvalid" if stalled.reason == runs.SPEC_INVALID else stalled.reason
        notices.append(KubeEvent(View(stack, STACK), reason, stalled.message, warning=True))
    return notices
