"""The replay host: saved events through the same dispatcher."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ebbtide.common.codec import Json
from ebbtide.common.documents import located, read_file
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.controllers import registry
from ebbtide.kube.objects import dig
from ebbtide.runtime import events, hints
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context
from ebbtide.runtime.dispatch import Dispatcher
from ebbtide.runtime.events import CloudEvent
from ebbtide.runtime.plan import Write
from ebbtide.runtime.queues import open_queue
from ebbtide.runtime.settings import RuntimeSettings
from ebbtide.runtime.trace import RECORDED, Trace, tracing

Saved = list[tuple[str, CloudEvent]]
_TRACE_FORM = Json(Trace)


@dataclass
class Replayed:
    where: str
    event: CloudEvent
    trace: Trace
    writes: list[Write] = field(default_factory=list)


def load(paths: Iterable[Path]) -> Saved:
    saved = []
    for path in paths:
        for where, document in read_file(path):
            with located(where):
                hints.read(event := events.from_document(document))
            saved.append((where, event))
    return saved


def recorded(where: str, event: CloudEvent) -> Replayed:
    """What became of it then, if its recording says."""
    return Replayed(where, event, _TRACE_FORM.read(json.dumps(dig(event.get_data(), RECORDED))) or Trace())


def objects_of(event: CloudEvent) -> list[str]:
    """Those that it names, and that were looked at or written for it."""
    looks, hint = recorded("", event).trace.looks, hints.read(event)
    touched = [name for look in looks for name in (look.object, *(write.partition(" ")[2] for write in look.writes))]
    if hint is None or isinstance(hint, hints.Resync):
        return touched
    first = hint.kind if isinstance(hint, hints.Changed) else hint.function
    return [*touched, "/".join(filter(None, (first, hint.namespace, hint.name)))]


def replay(context: Context[RuntimeSettings], saved: Saved, *, dry_run: bool) -> Iterator[Replayed]:
    """Markers that are due run at once, as part of the event that made them. Timers go to the queue."""
    due: deque[CloudEvent] = deque()
    writes: list[Write] = []
    postpone: Callable[[CloudEvent, float], None] = _forget if dry_run else open_queue(context.settings.queue).put

    def store(marker: CloudEvent, delay: float) -> None:
        if delay:
            postpone(marker, delay)
        else:
            due.append(marker)

    dispatcher = Dispatcher(context, registry.load_all(), store, Applier(context.kube, dry_run, writes.append))
    for where, event in saved:
        with located(where):
            dispatcher.check(event)
    for where, event in saved:
        due.append(event)
        with tracing() as trace:
            while due:
                current = due.popleft()
                try:
                    dispatcher(current)
                except EbbtideError as error:
                    if current is not event and not isinstance(error, BadInput):
                        postpone(current, 0)
        trace.outcome = "failed" if trace.error else "ignored" if dispatcher.check(event) is None else "handled"
        yield Replayed(where, event, trace, list(writes))
        writes.clear()


def _forget(marker: CloudEvent, delay: float) -> None:
    """A dry run stores nothing."""
