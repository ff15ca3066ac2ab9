"""What a panel has to show, and why that may be missing or old."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from ebbtide.common import logs
from ebbtide.common.errors import EbbtideError
from ebbtide.kube.errors import ApiError

T_co = TypeVar("T_co", covariant=True)
U = TypeVar("U")
#: What was read for the page is dropped once nobody has looked for this long.
IDLE_SECONDS = 300
#: The longest that a request waits for the cluster, as its thread is also needed for events and probes.
TIMEOUT = 1
STILL_READING = "Still reading…"


@dataclass(frozen=True)
class Reading(Generic[T_co]):
    value: T_co | None = None
    problem: str = ""

    def map(self, convert: Callable[[T_co], U]) -> "Reading[U]":
        return Reading(None if self.value is None else convert(self.value), self.problem)


def describe_error(error: Exception) -> str:
    if isinstance(error, ApiError) and error.code == 403:
        return f"This host's account lacks a right: {error}"
    if isinstance(error, EbbtideError):
        return str(error)
    logs.lasting_failure("the status page could not read something", error)
    return "This could not be read; see the host's log."
