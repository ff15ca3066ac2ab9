"""What one step of a resync wakes, and when. It backs off from stuck objects, and needs no memory to do so."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ebbtide.kube.objects import digest
from ebbtide.runtime.hints import MOST_NAMED, Wake

# Resyncs overlap, so that a late tick leaves no gap between what two of them schedule.
LOOK_AHEAD = 1.5
#: While no more than this many are waiting, each is looked at in every resync. Beyond, they share these looks.
LOOKS_AT_WAITING = 10


@dataclass
class _Item:
    #: None if it is not taken as stuck.
    waiting_since: float | None
    members: list[str] = field(default_factory=list)


class Agenda:
    def __init__(self, now: float, interval: float) -> None:
        self.now, self.horizon, self._interval = now, now + LOOK_AHEAD * interval, interval
        self._items: dict[Wake, _Item] = {}

    def add(self, wake: Wake, due: float, waiting_since: float | None, member: str | None = None) -> None:
        """Of the objects that call for one wake, that with the latest news decides."""
        item = self._items.setdefault(replace(wake, due=due if due > self.now else None), _Item(waiting_since))
        if item.waiting_since is not None:
            item.waiting_since = None if waiting_since is None else max(item.waiting_since, waiting_since)
        if member and len(item.members) <= MOST_NAMED:
            item.members.append(member)

    def wakes(self) -> Iterator[Wake]:
        crowd = sum(item.waiting_since is not None for item in self._items.values())
        for wake, item in self._items.items():
            due = wake.due if item.waiting_since is None else self._next_look(wake, item.waiting_since, crowd)
            if due is None or due <= self.horizon:
                yield replace(wake, due=due, about=tuple(item.members) if len(item.members) <= MOST_NAMED else ())

    def _next_look(self, wake: Wake, waiting_since: float, crowd: int) -> float | None:
        """The pause doubles, and is never longer than the wait so far. Each key has its own place on the grid."""
        doublings = math.log2(max(1, (self.now - waiting_since) / self._interval))
        if (power := min(math.floor(doublings), math.ceil(math.log2(crowd / LOOKS_AT_WAITING)))) < 1:
            return None
        period = self._interval * 2.0**power
        offset = int(digest(wake.function, wake.namespace, wake.name, length=8), 16) % period
        return offset + math.ceil((self.now - offset) / period) * period
