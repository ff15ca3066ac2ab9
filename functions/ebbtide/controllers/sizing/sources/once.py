"""Shares a look-up among the workers of one invocation."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from cachetools import cached

from ebbtide.common.errors import EbbtideError

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Once(Generic[K, V]):
    """Calls `fetch` once for each key. A failure is shared too, so that a thousand VPAs wait for one timeout."""

    def __init__(self, fetch: Callable[[K], V]) -> None:
        def attempt(key: K) -> V | EbbtideError:
            try:
                return fetch(key)
            except EbbtideError as error:
                return error

        self._results: dict[Hashable, V | EbbtideError] = {}
        self._attempt = cached(self._results, condition=threading.Condition())(attempt)

    def __call__(self, key: K) -> V:
        if isinstance(result := self._attempt(key), EbbtideError):
            raise result.with_traceback(None)
        return result

    def has_failed(self) -> bool:
        return any(isinstance(result, EbbtideError) for result in self._results.values())
