"""The replay host: saved events through the same dispatcher."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ebbtide.common.documents import located, read_file
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.controllers import registry
from ebbtide.runtime import events, hints
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context
from ebbtide.runtime.dispatch import Dispatcher
from ebbtide.runtime.events import CloudEvent
from ebbtide.runtime.plan import Write
from ebbtide.runtime.queues import open_queue
from ebbtide.runtime.settings import RuntimeSettings

Saved = list[tuple[str, CloudEvent]]


@dataclass
class Replayed:
    where: str
    event: CloudEvent
    ignored: bool
    writes: list[Write] = field(default_factory=list)
    error: str = ""

    @property
    def outcome(self) -> str:
        return "failed" if self.error else "ignored" if self.ignored else "handled"


def load(paths: Iterable[Path]) -> Saved:
    saved = []
    for path in paths:
        for where, document in read_file(path):
            with located(where):
                hints.read(event := events.from_document(document))
            saved.append((where, event))
    return saved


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
        result = Replayed(where, event, ignored=dispatcher.check(event) is None)
        due.append(event)
        while due:
            current = due.popleft()
            try:
                dispatcher(current)
            except EbbtideError as error:
                result.error = str(error)
                if current is not event and not isinstance(error, BadInput):
                    postpone(current, 0)
        result.writes, writes[:] = list(writes), []
        yield result


def _forget(marker: CloudEvent, delay: float) -> None:
    """A dry run stores nothing."""
