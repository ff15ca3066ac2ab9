"""Look-ups that no watch can replace. Viewers share each one, and it runs outside their requests."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ebbtide.dashboard.reading import IDLE_SECONDS, PATIENCE, STILL_READING, Reading, in_words

T = TypeVar("T")
MOST_KEPT, MOST_AT_ONCE = 200, 20
# A look-up that is slow, such as that of many nodes, rests for this many times as long as it took.
_REST = 10


@dataclass
class _Entry:
    reading: Reading[Any] = field(default_factory=lambda: Reading(None, STILL_READING))
    done: threading.Event = field(default_factory=threading.Event)
    began: float = 0
    due: float = 0
    asked: float = 0


class Recent:
    def __init__(self) -> None:
        self._lock, self._slots = threading.Lock(), threading.Semaphore(MOST_AT_ONCE)
        #: The one that was asked for longest ago comes first.
        self._entries: dict[Hashable, _Entry] = {}

    def read(self, key: Hashable, look_up: Callable[[], T], seconds: float, deadline: float) -> Reading[T]:
        """The last result, which is renewed once it is `seconds` old."""
        with self._lock:
            now = time.monotonic()
            if (entry := self._entries.pop(key, None)) is None or now - entry.asked > IDLE_SECONDS:
                entry = _Entry()
            self._entries[key], entry.asked = entry, now
            if len(self._entries) > MOST_KEPT:
                del self._entries[next(iter(self._entries))]
            if entry.due <= now and self._slots.acquire(blocking=False):
                entry.began, entry.due = now, float("inf")
                entry.done.clear()
                threading.Thread(target=self._renew, args=(entry, look_up, seconds), daemon=True).start()
        entry.done.wait(min(deadline, entry.began + PATIENCE) - time.monotonic())
        return entry.reading

    def _renew(self, entry: _Entry, look_up: Callable[[], object], seconds: float) -> None:
        try:
            reading: Reading[Any] = Reading(look_up())
        except Exception as error:
            reading = Reading(None, in_words(error))
        with self._lock:
            now = time.monotonic()
            rest = _REST * (now - entry.began) if reading.value is not None else 0
            entry.reading, entry.due = reading, now + max(seconds, rest)
            entry.done.set()
        self._slots.release()
