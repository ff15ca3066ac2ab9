"""What a panel has to show, and why that may be missing or old."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from ebbtide.common import logs
from ebbtide.common.errors import EbbtideError
from ebbtide.kube.errors import ApiError

T = TypeVar("T")
#: What was read for the page is dropped once nobody has looked for this long.
IDLE_SECONDS = 300
#: The longest that a request waits for the cluster, as its thread is also needed for events and probes.
PATIENCE = 1
STILL_READING = "Still reading…"


@dataclass(frozen=True)
class Reading(Generic[T]):
    value: T | None = None
    problem: str = ""


def in_words(error: Exception) -> str:
    if isinstance(error, ApiError) and error.code == 403:
        return f"This host's account lacks a right: {error}"
    if isinstance(error, EbbtideError):
        return str(error)
    logs.lasting_failure("the status page could not read something", error)
    return "This could not be read; see the host's log."
