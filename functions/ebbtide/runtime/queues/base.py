"""What every queue promises. Delivery is at least once. Namespaces take turns, and background work goes last."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from ebbtide.kube.kinds import is_namespace
from ebbtide.kube.objects import dig
from ebbtide.runtime.events import CloudEvent
from ebbtide.runtime.hints import Cause


@dataclass(frozen=True)
class Entry:
    #: The marker as JSON. It stays text, so a marker from a newer release is kept whole.
    body: str
    attempts: int
    visible_at: float
    error: str = ""
    #: Proves who holds the marker. It lapses once the marker is handed out again.
    receipt: str = ""


class Queue(Protocol):
    """It connects at first use. Threads may share it, and its every failure is an `EbbtideError`."""

    #: False where looking at a pending marker would count as delivering it.
    lists_pending: bool

    def check(self) -> None:
        """Raises if markers could not be stored and taken now."""

    def put(self, marker: CloudEvent, delay: float = 0) -> None:
        """A queue may merge this with an equal marker that nobody has taken, but nothing may rely on that."""

    def put_dead(self, marker: CloudEvent, error: str) -> None:
        """Stores an event straight as a dead letter."""

    def receive(self, limit: int, visibility: float, *, background: bool = True) -> list[Entry]:
        """Takes due markers and hides them for `visibility` seconds. It may wait a few seconds for one.

        Without `background`, it leaves those if it can.
        """

    def ack(self, entry: Entry) -> None:
        """Removes the marker."""

    def retry(self, entry: Entry, delay: float, error: str) -> None:
        """Makes the marker due again after `delay`."""

    def dead_letter(self, entry: Entry, error: str) -> None:
        """Moves the marker to the dead letters."""

    def entries(self, *, dead: bool = False) -> Iterator[Entry]:
        """Lists markers without taking them. Pending ones need `lists_pending`."""

    def depth(self, *, dead: bool = False) -> int:
        """Counts markers."""

    def redrive(self) -> int:
        """Makes every dead letter due now, with its attempts reset."""

    def purge(self, *, dead: bool = False) -> int:
        """Removes every pending marker, or every dead one."""


def lane_of(marker: CloudEvent) -> tuple[bool, str]:
    """Whether it is background work, and its namespace. Any event may be given, so it may have neither."""
    namespace = dig(marker.get_data(), "namespace")
    is_valid = isinstance(namespace, str) and is_namespace(namespace)
    return Cause.of(marker) == Cause.BACKGROUND, namespace if is_valid else ""


def one_line(error: object) -> str:
    """Short and printable, since SQS and PostgreSQL both refuse some characters."""
    return " ".join("".join(c if c.isprintable() else " " for c in str(error)[:1000]).split())
