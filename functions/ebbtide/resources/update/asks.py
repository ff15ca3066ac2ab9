"""What an agent asks of the functions during its run. It may write nothing but its Update's conditions."""

import re

from ebbtide.kube import conditions
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import Obj

#: Its message is the key of a state. It is false while an Update asks for that, and true once a Stack has it.
STATE_CLAIMED = "StateClaimed"
STATE_PARTS = "StateParts"
MAX_PARTS = 256
_MAX_SETS = 32
_KEY = re.compile(r"[0-9a-f]{32}")
_SET = re.compile(r"([0-9a-f]{10})=([0-9]{1,3})")


def for_claim(key: str) -> Condition:
    return Condition(STATE_CLAIMED, False, "Asked", key)


def claimed(key: str) -> Condition:
    return Condition(STATE_CLAIMED, True, "Claimed", key)


def claim_of(obj: Obj | None, *, granted: bool) -> str | None:
    found = conditions.find(obj, STATE_CLAIMED)
    return found.message if found and found.status == granted and _KEY.fullmatch(found.message) else None


def for_parts(sets: dict[str, int]) -> Condition:
    """The Secrets of a large state, as a token and a count for each set of them."""
    return Condition(STATE_PARTS, True, "Asked", " ".join(f"{token}={count}" for token, count in sets.items()))


def parts_of(update: Obj) -> dict[str, int]:
    found = conditions.find(update, STATE_PARTS)
    sets = _SET.findall(found.message if found else "")[:_MAX_SETS]
    return {token: min(int(count), MAX_PARTS) for token, count in sets}
