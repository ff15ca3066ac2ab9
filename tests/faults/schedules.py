"""A schedule names a life cycle and the faults that it meets."""

import json
import random
from collections import Counter
from typing import NamedTuple

from tests.faults.cycles import CYCLES

_ANY_REQUEST = ("429", "500", "timeout", "stall", "freeze", "overtake", "lose-queue")
_DELIVERY = ("drop", "double", "delay")
CRASHES = ("crash-before", "crash-after")
#: What can happen at a point, by the first word of its name.
ACTIONS = {
    "get": (*_ANY_REQUEST, "crash-before"),
    "list": (*_ANY_REQUEST, "410"),
    "list-cached": (*_ANY_REQUEST, "410", "stale", "stale", "stale"),
    "write": (*_ANY_REQUEST, *CRASHES, "409", "timeout", "overtake", "lag", "lag"),
    "queue": (*CRASHES, "500", "timeout", "lose-queue"),
    "event": _DELIVERY,
    "marker": _DELIVERY,
    "watch": ("behind",),
    "admit": ("500",),
    "stats": ("500", "stale"),
}
# Reads are most of the points, and the least likely to matter.
_WEIGHTS = {
    "get": 1,
    "list": 2,
    "list-cached": 6,
    "write": 6,
    "queue": 3,
    "event": 6,
    "marker": 6,
    "watch": 8,
    "admit": 20,
    "stats": 6,
}


class Fault(NamedTuple):
    action: str
    #: Such as `write stacks/status PUT`.
    point: str
    #: At which time that the point is reached, from 1.
    time: int


class Schedule(NamedTuple):
    cycle: str
    faults: tuple = ()
    #: Invocations that may be under way at once, each in a Dispatcher of its own.
    replicas: int = 1
    #: Orders deliveries and requests. With 0 the oldest goes first.
    shuffle: int = 0
    #: Whether the functions run in a process that watches, and so have a cache.
    cached: bool = True

    def dumps(self):
        return json.dumps(self._asdict())

    @classmethod
    def loads(cls, text):
        fields = json.loads(text)
        return cls(**fields | {"faults": tuple(Fault(*fault) for fault in fields.get("faults", ()))})


def numbered(points):
    seen = Counter()
    for point in points:
        seen[point] += 1
        yield point, seen[point]


def at_each(cycle, points, actions, prefix=("write", "queue")):
    """One fault in each schedule."""
    places = [place for place in numbered(points) if place[0].startswith(prefix)]
    return [Schedule(cycle, (Fault(action, *place),)) for place in places for action in actions]


def everywhere(points, actions=CRASHES):
    """At each write and queue operation where the action can happen."""
    faults = (schedule.faults[0] for schedule in at_each("", points, actions))
    return [fault for fault in faults if fault.action in ACTIONS[fault.point.split()[0]]]


def packed(cycle, faults, count):
    """Deals the faults out to so many schedules."""
    hands = ({fault[1:]: fault for fault in reversed(faults[first::count])} for first in range(min(count, len(faults))))
    return [Schedule(cycle, tuple(reversed(hand.values()))) for hand in hands]


def restart(cycle, points):
    """The API server goes down as a write in the middle takes effect."""
    writes = at_each(cycle, points, ["restart"], "write")
    return writes[len(writes) // 2]


def cycle_of(seed):
    """A life cycle with a Stack costs six times as much as another."""
    deck = [*CYCLES, *[name for name, cycle in CYCLES.items() if "stack" not in cycle.settings["concerns"]] * 5]
    return deck[seed % len(deck)]


def from_seed(seed, points_of):
    chance, cycle = random.Random(seed), cycle_of(seed)
    places = list(numbered(points_of(cycle)))
    chosen = chance.choices(places, [_WEIGHTS[point.split()[0]] for point, _ in places], k=chance.randint(2, 8))
    faults = [Fault(chance.choice(ACTIONS[point.split()[0]]), point, time) for point, time in dict.fromkeys(chosen)]
    return Schedule(cycle, tuple(faults), chance.choice((1, 3, 3)), seed + 1, chance.random() < 3 / 4)
