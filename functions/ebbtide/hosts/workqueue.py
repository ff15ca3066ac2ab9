"""Work that the sink has yet to accept. A key has one entry, so bursts merge and memory stays bounded."""

import heapq
import itertools
import threading
import time
from collections import OrderedDict
from typing import NamedTuple

from ebbtide.common.ratelimit import backoff
from ebbtide.runtime import metrics
from ebbtide.runtime.hints import Cause, Wake

LONGEST_BACKOFF = 15
# Keys that fail slowly and for ever must not take all the workers.
_URGENT_RETRIES = 3
#: Workers beyond `--workers`, which no burst and no background work may take.
SPARE_WORKERS = 2


class Work(NamedTuple):
    wake: Wake
    cause: Cause


class _Line:
    """Namespaces take turns. In each, the function with the least to do goes first, and its oldest key.

    So what a burst has begun is carried on at once, and does not wait for the rest of the burst.
    """

    def __init__(self) -> None:
        self._by_namespace: OrderedDict[str, dict[str, OrderedDict[Wake, None]]] = OrderedDict()

    def add(self, wake: Wake) -> None:
        self._by_namespace.setdefault(wake.namespace, {}).setdefault(wake.function, OrderedDict())[wake] = None

    def remove(self, wake: Wake) -> None:
        by_function = self._by_namespace[wake.namespace]
        del by_function[wake.function][wake]
        if not by_function[wake.function]:
            del by_function[wake.function]
        if not by_function:
            del self._by_namespace[wake.namespace]

    def take(self, longest: float = float("inf")) -> tuple[Wake, int] | None:
        """With the length of its namespace's line. Those longer than `longest` are passed over."""
        for namespace, by_function in self._by_namespace.items():
            if (length := sum(map(len, by_function.values()))) <= longest:
                self._by_namespace.move_to_end(namespace)
                shortest = min(by_function.values(), key=len)
                self.remove(wake := next(iter(shortest)))
                return wake, length
        return None


class WorkQueue:
    """Changes go before background work, and a key that fails backs off."""

    def __init__(self, workers: int) -> None:
        self._workers, self._changed, self._order = workers, threading.Condition(), itertools.count()
        self._lines = {False: _Line(), True: _Line()}
        #: Each with whether it is background work.
        self._waiting: dict[Wake, bool] = {}
        #: What came for a key while it was being sent.
        self._next: dict[Wake, bool] = {}
        self._sending: dict[Wake, Cause] = {}
        self._failures: dict[Wake, int] = {}
        self._retries: list[tuple[float, int, Wake, bool]] = []
        #: When each retry is due. An entry of the heap that disagrees has been overtaken.
        self._retry_at: dict[Wake, float] = {}

    def add(self, wake: Wake, *, background: bool = False) -> None:
        """A new change may be the cure for a failure, so it does not wait for the backoff."""
        with self._changed:
            self._retry_at.pop(wake, None)
            if wake in self._sending:
                self._next[wake] = background and self._next.get(wake, True)
            elif wake not in self._waiting or (self._waiting[wake] and not background):
                if wake in self._waiting:
                    self._lines[True].remove(wake)
                self._waiting[wake] = background
                self._lines[background].add(wake)
                self._changed.notify()
            metrics.BACKLOG.set(len(self))

    def take(self, timeout: float, *, background: bool = True) -> Work | None:
        """No other caller gets its key until it is `done`."""
        give_up_at = time.monotonic() + timeout
        with self._changed:
            while True:
                self._requeue_due()
                if work := self._choose(background=background):
                    del self._waiting[work.wake]
                    self._sending[work.wake] = work.cause
                    return work
                if time.monotonic() >= give_up_at:
                    return None
                self._changed.wait(min([give_up_at, *(each[0] for each in self._retries[:1])]) - time.monotonic())

    def done(self, wake: Wake, *, failed: bool) -> None:
        with self._changed:
            background, failures = self._sending.pop(wake) == Cause.BACKGROUND, self._failures.pop(wake, 0) + 1
            if failed:
                self._failures[wake] = failures
            if wake in self._next:
                self.add(wake, background=self._next.pop(wake) and (background or not failed))
            elif failed:
                self._retry_at[wake] = at = time.monotonic() + backoff(failures, first=0.1, longest=LONGEST_BACKOFF)
                heapq.heappush(self._retries, (at, next(self._order), wake, background or failures > _URGENT_RETRIES))
            metrics.BACKLOG.set(len(self))

    def __len__(self) -> int:
        return len(self._waiting) + len(self._sending) + len(self._retry_at)

    def _requeue_due(self) -> None:
        while self._retries and self._retries[0][0] <= time.monotonic():
            at, _, wake, background = heapq.heappop(self._retries)
            if self._retry_at.get(wake) == at:
                self.add(wake, background=background)

    def _choose(self, *, background: bool) -> Work | None:
        causes = list(self._sending.values())
        has_room = len(causes) - causes.count(Cause.CHANGE) < self._workers
        if found := self._lines[False].take() if has_room else self._lines[False].take(self._workers):
            return Work(found[0], Cause.BURST if found[1] > self._workers else Cause.CHANGE)
        # More threads would only take the interpreter from a change.
        may_idle = background and has_room and causes.count(Cause.BACKGROUND) < max(1, self._workers // 4)
        return Work(found[0], Cause.BACKGROUND) if may_idle and (found := self._lines[True].take()) else None
