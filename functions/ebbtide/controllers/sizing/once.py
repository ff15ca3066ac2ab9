"""Shares a look-up among the workers of one invocation."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from ebbtide.common.errors import EbbtideError

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Once(Generic[K, V]):
    """Calls `fetch` once for each key. A failure is shared too, so that a thousand VPAs wait for one timeout."""

    def __init__(self, fetch: Callable[[K], V]) -> None:
        self._fetch = fetch
        self._locks: dict[K, threading.Lock] = {}
        self._results: dict[K, V | EbbtideError] = {}

    def __call__(self, key: K) -> V:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                try:
                    self._results[key] = self._fetch(key)
                except EbbtideError as error:
                    self._results[key] = error
        if isinstance(result := self._results[key], EbbtideError):
            raise result.with_traceback(None)
        return result

    def has_failed(self) -> bool:
        return any(isinstance(result, EbbtideError) for result in self._results.values())
