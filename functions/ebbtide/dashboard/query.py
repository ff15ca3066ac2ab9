"""What one request asks for: its filter, its pages, and how long it can wait."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from ebbtide.dashboard.reading import TIMEOUT


class Named(Protocol):
    @property
    def namespace(self) -> str: ...

    @property
    def name(self) -> str: ...


T = TypeVar("T")
N = TypeVar("N", bound=Named)
_MOST_DIGITS = 9


@dataclass(frozen=True)
class Page(Generic[T]):
    rows: Sequence[T]
    number: int
    pages: int
    total: int


@dataclass(frozen=True)
class Query:
    parameters: Mapping[str, str]
    deadline: float = field(default_factory=lambda: time.monotonic() + TIMEOUT)

    def get(self, parameter: str) -> str:
        return self.parameters.get(parameter, "")

    def matching(self, rows: Sequence[N]) -> Sequence[N]:
        text = self.get("q").strip().lower()
        return [row for row in rows if text in f"{row.namespace}/{row.name}"] if text else rows

    def page(self, parameter: str, rows: Sequence[T], size: int) -> Page[T]:
        """A page that is not there, as the list may have shrunk, gives the nearest."""
        asked, pages = self.get(parameter)[:_MOST_DIGITS], max(1, math.ceil(len(rows) / size))
        number = min(max(int(asked), 1), pages) if asked.isdecimal() else 1
        return Page(rows[(number - 1) * size : number * size], number, pages, len(rows))
