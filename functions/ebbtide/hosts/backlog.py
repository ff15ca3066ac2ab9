"""Changes that the sink has yet to accept. An object has one entry, so bursts merge and memory stays bounded."""

import heapq
import itertools
import threading
import time
from dataclasses import replace

from ebbtide.common.ratelimit import backoff
from ebbtide.runtime import metrics
from ebbtide.runtime.hints import Changed

LONGEST_BACKOFF = 15


class Backlog:
    def __init__(self) -> None:
        self._changed, self._order = threading.Condition(), itertools.count()
        self._heap: list[tuple[float, int, Changed]] = []
        #: When each is due. A heap entry that disagrees has been overtaken.
        self._waiting: dict[Changed, float] = {}
        #: Whether each changed again while it was being sent.
        self._sending: dict[Changed, bool] = {}
        #: The reconcilers to which none of an object's unsent changes matters.
        self._spares: dict[Changed, tuple[str, ...]] = {}
        self._failures: dict[Changed, int] = {}

    def add(self, change: Changed) -> None:
        """A new change may be the cure for a failure, so it does not wait for the backoff."""
        spares, change = set(change.spares), replace(change, spares=())
        with self._changed:
            self._spares[change] = tuple(sorted(spares.intersection(self._spares.get(change, spares))))
            if change in self._sending:
                self._sending[change] = True
            elif self._waiting.get(change, float("inf")) > time.monotonic():
                self._schedule(change, 0)

    def take(self, timeout: float) -> Changed | None:
        """The change that has been due the longest. No other caller gets it until it is `done`."""
        give_up_at = time.monotonic() + timeout
        with self._changed:
            while True:
                while self._heap and self._heap[0][0] <= time.monotonic():
                    due, _, change = heapq.heappop(self._heap)
                    if self._waiting.get(change) == due:
                        del self._waiting[change]
                        self._sending[change] = False
                        return replace(change, spares=self._spares.pop(change, ()))
                if time.monotonic() >= give_up_at:
                    return None
                self._changed.wait(min(give_up_at, self._heap[0][0] if self._heap else give_up_at) - time.monotonic())

    def done(self, change: Changed, *, failed: bool) -> None:
        change = replace(change, spares=())
        with self._changed:
            again, failures = self._sending.pop(change), self._failures.pop(change, 0) + 1
            if failed:
                self._failures[change], self._spares[change] = failures, ()
            if again or failed:
                self._schedule(change, 0 if again else backoff(failures, first=0.1, longest=LONGEST_BACKOFF))
            metrics.BACKLOG.set(len(self))

    def __len__(self) -> int:
        return len(self._waiting) + len(self._sending)

    def _schedule(self, change: Changed, delay: float) -> None:
        self._waiting[change] = due = time.monotonic() + delay
        heapq.heappush(self._heap, (due, next(self._order), change))
        metrics.BACKLOG.set(len(self))
        self._changed.notify()
