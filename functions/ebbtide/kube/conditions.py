"""Status conditions, kept so that saying the same thing twice changes nothing."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ebbtide.common.times import format_time
from ebbtide.kube.objects import Obj, dig

MAX_MESSAGE = 2000
#: For a record, which must not be cut. The API's own type of condition allows this much.
MAX_RECORD = 32768


@dataclass(frozen=True)
class Condition:
    type: str
    status: bool
    reason: str
    message: str = ""
    limit: int = field(default=MAX_MESSAGE, compare=False, repr=False)


def find(obj: Obj | None, type_: str) -> Condition | None:
    for found in dig(obj, "status", "conditions") or ():
        if found["type"] == type_ and found["status"] != "Unknown":
            return Condition(type_, found["status"] == "True", found.get("reason", ""), found.get("message", ""))
    return None


def holds(obj: Obj | None, type_: str) -> bool:
    return (found := find(obj, type_)) is not None and found.status


def changed_at(obj: Obj, type_: str) -> str | None:
    conditions = dig(obj, "status", "conditions") or ()
    return next((found.get("lastTransitionTime") for found in conditions if found["type"] == type_), None)


def without(obj: Obj, type_: str) -> Obj:
    """So that the condition's time is that of its next merge."""
    others = [found for found in dig(obj, "status", "conditions") or () if found["type"] != type_]
    return obj | {"status": (obj.get("status") or {}) | {"conditions": others}}


def merged(obj: Obj, wanted: Iterable[Condition], now: float, *, drop: Iterable[str] = ()) -> list[Obj]:
    """The object's conditions, less those in `drop`, with `wanted` in place."""
    before = {found["type"]: found for found in dig(obj, "status", "conditions") or ()}
    after = {type_: before[type_] for type_ in before.keys() - set(drop)}
    for condition in wanted:
        old = before.get(condition.type, {})
        status = str(condition.status)
        after[condition.type] = {
            "type": condition.type,
            "status": status,
            "reason": condition.reason,
            "message": condition.message[: condition.limit],
            "observedGeneration": obj["metadata"]["generation"],
            "lastTransitionTime": (old.get("status") == status and old.get("lastTransitionTime")) or format_time(now),
        }
    return [after[type_] for type_ in sorted(after)]
