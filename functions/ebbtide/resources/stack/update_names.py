"""The name of a Stack's Update. It says what the run is for, as `status.currentUpdate` has no field for that."""

from dataclasses import dataclass
from typing import Literal

from ebbtide.common.codec import Line
from ebbtide.kube.objects import digest
from ebbtide.kube.view import View

#: An Update that is neither a check for drift nor a plan has none.
Purpose = Literal["", "drift", "plan"]


@dataclass(frozen=True)
class _UpdateName:
    stack: str
    purpose: str
    unique: str


_FORM = Line(_UpdateName, "{stack}-{purpose}{unique}", stack=".+", purpose="drift|plan|", unique="[^-]*")


def new_update_name(stack: View, purpose: Purpose) -> str:
    """Invocations that read the same Stack agree on the name, and only one can record it in that version's status."""
    unique = digest(stack.uid, stack.resource_version, length=10)
    return _FORM.encode(_UpdateName(stack.name, purpose, unique))


def is_drift_check(update: str) -> bool:
    return (name := _FORM.read(update)) is not None and name.purpose == "drift"


def is_plan(update: str) -> bool:
    return (name := _FORM.read(update)) is not None and name.purpose == "plan"


def plan_id(update: str) -> str:
    """No other plan has it, as the name follows from one version of one Stack."""
    return name.purpose + name.unique if (name := _FORM.read(update)) else update


def stack_of_update(update: str) -> str | None:
    return name.stack if (name := _FORM.read(update)) else None
