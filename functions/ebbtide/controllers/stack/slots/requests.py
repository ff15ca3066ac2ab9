"""Who gets a slot."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from ebbtide.kube.view import View
from ebbtide.resources import names


@dataclass(frozen=True, order=True)
class SlotRequest:
    #: The value of the Stack's label: milliseconds, padded so that text sorts by time.
    made_at: str
    namespace: str
    name: str

    @classmethod
    def of(cls, stack: View) -> Self:
        return cls(stack.labels.get(names.SLOT_REQUEST, ""), stack.namespace, stack.name)


def new_label(now: float) -> str:
    return f"{round(now * 1000):015}"


def allot(
    requests: Iterable[SlotRequest], granted: set[SlotRequest], in_all: int, per_namespace: int
) -> list[SlotRequest]:
    """Those that have a slot keep it, even past a cap that was lowered. Free slots go to the oldest requests."""
    allotted: list[SlotRequest] = []
    taken: Counter[str] = Counter()
    for request in sorted(requests, key=lambda request: (request not in granted, request)):
        full = 0 < in_all <= len(allotted) or 0 < per_namespace <= taken[request.namespace]
        if request in granted or not full:
            allotted.append(request)
            taken[request.namespace] += 1
    return allotted
