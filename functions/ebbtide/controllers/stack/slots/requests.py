"""Who gets a slot."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from operator import attrgetter, itemgetter
from typing import NamedTuple, Self

from ebbtide.kube.view import View
from ebbtide.resources import names

# A run that nobody asked for gives way to those that are asked for within this time, so it cannot starve.
_HEAD_START = 3600


@dataclass(frozen=True, order=True)
class SlotRequest:
    #: The value of the Stack's label: milliseconds, padded so that text sorts by time.
    made_at: str
    namespace: str
    name: str

    @classmethod
    def of(cls, stack: View) -> Self:
        return cls(stack.labels.get(names.SLOT_REQUEST, ""), stack.namespace, stack.name)


class Caps(NamedTuple):
    """0 is no limit."""

    in_all: int
    per_namespace: int

    def have_room(self, holders: Collection[SlotRequest], namespace: str) -> bool:
        return self._allow(len(holders), sum(each.namespace == namespace for each in holders))

    def allot(self, requests: Iterable[SlotRequest], granted: Collection[SlotRequest]) -> list[SlotRequest]:
        """Those that have a slot keep it, even past a cap that was lowered.

        A free one goes to the namespace that has the fewest, and there to the oldest request.
        """
        in_order = sorted(requests, key=attrgetter("made_at", "namespace", "name"))
        allotted = [request for request in in_order if request in granted]
        ahead, candidates = Counter(request.namespace for request in allotted), []
        for request in in_order:
            if self._allow(len(allotted), rank := ahead[request.namespace]) and request not in granted:
                candidates.append((rank, request))
                ahead[request.namespace] += 1
        candidates.sort(key=itemgetter(0))
        return allotted + [request for _, request in candidates[: self.in_all - len(allotted) if self.in_all else None]]

    def _allow(self, in_all: int, in_namespace: int) -> bool:
        return not (0 < self.in_all <= in_all or 0 < self.per_namespace <= in_namespace)


def new_label(now: float, *, is_asked_for: bool) -> str:
    return f"{round((now if is_asked_for else now + _HEAD_START) * 1000):015}"
