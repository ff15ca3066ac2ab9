"""What one invocation has read, for the next step of the same work if that comes to the same process."""

from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Warm(Generic[T]):
    """It only saves reads, so a step must do as well without it."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._kept: dict[Hashable, T] = {}

    def take(self, key: Hashable) -> T | None:
        """Of concurrent invocations, only one gets it."""
        return self._kept.pop(key, None)

    def keep(self, key: Hashable, value: T) -> None:
        """The oldest give way, as their work has most likely gone on in another process."""
        self._kept[key] = value
        for abandoned in list(self._kept)[: -self._most]:
            self.take(abandoned)

    def clear(self) -> None:
        self._kept.clear()
