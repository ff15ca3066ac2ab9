"""A token bucket, and backoff."""

import random
import threading
import time
from collections.abc import Callable


class RateLimit:
    """Allows `burst` calls at once and `qps` a second after that. A `qps` of 0 lifts the limit."""

    def __init__(self, qps: float, burst: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._gap, self._burst, self._clock = 1 / qps if qps else 0, burst, clock
        self._refilled_at = clock()
        self._lock = threading.Lock()

    def reserve(self) -> float:
        """Takes a token, and returns how long to wait for it."""
        with self._lock:
            now = self._clock()
            self._refilled_at = max(self._refilled_at, now) + self._gap
            return max(self._refilled_at - self._burst * self._gap - now, 0)

    def until_half_full(self) -> float:
        return max(0, self._refilled_at - self._burst * self._gap / 2 - self._clock())


def backoff(failures: int, *, first: float, longest: float) -> float:
    """Doubles with each failure. Jitter takes off up to half."""
    return min(longest, first * 2.0 ** min(failures - 1, 32)) * random.uniform(0.5, 1)
