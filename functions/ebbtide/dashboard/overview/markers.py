"""What is in the queue. A marker's data is never shown."""

import json
from itertools import islice
from typing import NamedTuple

from ebbtide.dashboard.query import Query
from ebbtide.dashboard.reader import Reader
from ebbtide.dashboard.reading import Reading
from ebbtide.kube.objects import dig
from ebbtide.runtime.hints import OUR_PREFIX
from ebbtide.runtime.queues import Entry, Queue

SHOWN = 5
_MAX_AGE = 3


class MarkerRow(NamedTuple):
    type: str
    subject: str
    due: float
    attempts: int
    error: str


class Markers(NamedTuple):
    depth: int
    #: None if the queue cannot show them.
    first: list[MarkerRow] | None


def read(reader: Reader, queue: Queue, query: Query) -> Reading[dict[str, Markers]]:
    def fetch() -> dict[str, Markers]:
        return {"dead": _peek(queue, dead=True), "pending": _peek(queue, dead=False)}

    return reader.lookups.read("markers", fetch, _MAX_AGE, query.deadline)


def _peek(queue: Queue, *, dead: bool) -> Markers:
    """SQS shows even a dead letter only by taking it, which would hide it from a redrive."""
    first = list(map(_row, islice(queue.entries(dead=dead), SHOWN))) if queue.lists_pending else None
    return Markers(queue.depth(dead=dead), first)


def _row(entry: Entry) -> MarkerRow:
    try:
        event = json.loads(entry.body)
    except (ValueError, RecursionError):
        event = None
    type_, subject = (str(dig(event, key) or "")[:200] for key in ("type", "subject"))
    type_ = type_.removeprefix(OUR_PREFIX) or "unreadable"
    return MarkerRow(type_, subject, entry.visible_at, entry.attempts, entry.error)
