"""Look-ups that no watch can replace. Viewers share each one, and it runs outside their requests."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from cachetools import TTLCache

from ebbtide.dashboard.reading import IDLE_SECONDS, STILL_READING, TIMEOUT, Reading, describe_error

T = TypeVar("T")
MOST_KEPT, MOST_AT_ONCE = 200, 20
# After a slow look-up, such as that of many nodes, the next waits this many times as long as it took.
_PAUSE_FACTOR = 10


@dataclass
class _Lookup:
    reading: Reading[Any] = field(default_factory=lambda: Reading(None, STILL_READING))
    done: threading.Event = field(default_factory=threading.Event)
    started_at: float = 0
    due_at: float = 0


class Lookups:
    def __init__(self) -> None:
        self._lock, self._slots = threading.Lock(), threading.Semaphore(MOST_AT_ONCE)
        self._kept: TTLCache[Hashable, _Lookup] = TTLCache(MOST_KEPT, IDLE_SECONDS)

    def read(self, key: Hashable, fetch: Callable[[], T], max_age: float, deadline: float) -> Reading[T]:
        """The last result. One that is too old is renewed, and still serves if that takes past the deadline."""
        with self._lock:
            lookup = self._kept.get(key) or _Lookup()
            self._kept[key] = lookup  # Each read keeps it for longer.
            if lookup.due_at <= (now := time.monotonic()) and self._slots.acquire(blocking=False):
                lookup.started_at, lookup.due_at = now, math.inf
                lookup.done.clear()
                threading.Thread(target=self._renew, args=(lookup, fetch, max_age), daemon=True).start()
        lookup.done.wait(min(deadline, lookup.started_at + TIMEOUT) - time.monotonic())
        return lookup.reading

    def _renew(self, lookup: _Lookup, fetch: Callable[[], object], max_age: float) -> None:
        try:
            reading: Reading[Any] = Reading(fetch())
        except Exception as error:
            reading = Reading(None, describe_error(error))
        with self._lock:
            now = time.monotonic()
            pause = _PAUSE_FACTOR * (now - lookup.started_at) if reading.value is not None else 0
            lookup.reading, lookup.due_at = reading, now + max(max_age, pause)
            lookup.done.set()
        self._slots.release()
