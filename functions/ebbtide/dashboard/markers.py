"""What is in the queue. A marker's data is never shown."""

import json
from itertools import islice
from typing import NamedTuple

from ebbtide.kube.objects import dig
from ebbtide.runtime.queues import Entry, Queue

SHOWN = 5


class Marker(NamedTuple):
    type: str
    subject: str
    due: float
    attempts: int
    error: str


class Pile(NamedTuple):
    depth: int
    #: None if the queue cannot show them.
    first: list[Marker] | None


def read(queue: Queue) -> dict[str, Pile]:
    """SQS shows even a dead letter only by taking it, which would hide it from a redrive."""

    def pile(*, dead: bool) -> Pile:
        first = list(map(_marker, islice(queue.entries(dead=dead), SHOWN))) if queue.lists_pending else None
        return Pile(queue.depth(dead=dead), first)

    return {"dead": pile(dead=True), "pending": pile(dead=False)}


def _marker(entry: Entry) -> Marker:
    try:
        event = json.loads(entry.body)
    except (ValueError, RecursionError):
        event = None
    type_, subject = (str(dig(event, key) or "")[:200] for key in ("type", "subject"))
    return Marker(
        type_.removeprefix("dev.ebbtide.") or "unreadable", subject, entry.visible_at, entry.attempts, entry.error
    )
