"""What a step of the life cycle comes to. `decide` turns it into a plan."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ebbtide.kube.conditions import Condition
from ebbtide.resources.stack.schema import CurrentUpdate
from ebbtide.runtime.plan import Plan, Write

#: Seconds, for a stall that may end without any event.
RETRY_STALLED = 30


@dataclass(frozen=True)
class Standing:
    """What the Stack's status is to say."""

    state: Literal["Ready", "Reconciling", "Stalled", "Suspended", "AwaitingApproval"]
    reason: str
    message: str
    #: Why the workspace is still there, as a reason and a message.
    keeping: tuple[str, str] = ("Kept", "Nothing is reclaimed until the Stack is in sync.")
    current_update: CurrentUpdate | None = None
    conditions: Sequence[Condition] = ()
    #: The types among those whose time is now, even if the status showed them before.
    renewed: Sequence[str] = ()


@dataclass(frozen=True)
class Labels:
    """By these, the other reconcilers find the Stack."""

    #: Whether the Stack counts against the cap on runs, or waits to.
    needs_slot: bool = False
    #: A prerequisite whose success should wake the Stack.
    waits_for: str | None = None
    #: The key of a state that a run asks for. Otherwise the Stack keeps the one that it has.
    asked_state: str | None = None


@dataclass(frozen=True)
class Decision:
    standing: Standing
    labels: Labels = Labels()
    #: Made before the status is written.
    first: Sequence[Write] = ()
    #: Applied after it, and so only if the Stack is still as it was read.
    then: Plan = field(default_factory=Plan)


def working(message: str, current_update: CurrentUpdate | None = None) -> Decision:
    standing = Standing("Reconciling", "StackProcessing", message, ("InUse", ""), current_update)
    return Decision(standing, Labels(needs_slot=True))


def stalled(reason: str, message: str, retry_at: float | None = None) -> Decision:
    return Decision(Standing("Stalled", reason, message), then=Plan(requeue_at=retry_at))
