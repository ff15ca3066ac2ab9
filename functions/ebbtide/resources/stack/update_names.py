"""The name of a Stack's Update. It says what the run is for, as `status.currentUpdate` has no field for that."""

from dataclasses import dataclass

from ebbtide.common.codec import Line
from ebbtide.kube.objects import digest
from ebbtide.kube.view import View

_DRIFT_CHECK = "drift"


@dataclass(frozen=True)
class _UpdateName:
    stack: str
    purpose: str
    unique: str


_FORM = Line(_UpdateName, "{stack}-{purpose}{unique}", stack=".+", purpose=f"{_DRIFT_CHECK}|", unique="[^-]*")


def new_update_name(stack: View, *, drift_check: bool = False) -> str:
    """Invocations that read the same Stack agree on the name, and only one can record it in that version's status."""
    unique = digest(stack.uid, stack.resource_version, length=10)
    return _FORM.encode(_UpdateName(stack.name, _DRIFT_CHECK if drift_check else "", unique))


def is_drift_check(update: str) -> bool:
    return (name := _FORM.read(update)) is not None and name.purpose == _DRIFT_CHECK


def stack_of_update(update: str) -> str | None:
    return name.stack if (name := _FORM.read(update)) else None
