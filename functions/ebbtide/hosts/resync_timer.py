"""When a host starts a resync."""

import threading
from collections.abc import Callable

from ebbtide.hosts.forwarder import Forwarder
from ebbtide.hosts.loops import Loop, every
from ebbtide.runtime.dispatch import Sink
from ebbtide.runtime.hints import Resync

MOST_SKIPPED = 4


def resync_loop(sink: Sink, seconds: float, forwarder: Forwarder | None) -> Loop:
    def loop(stop: threading.Event) -> None:
        while forwarder and forwarder.is_filling_cache and not stop.wait(0.05):
            pass
        every(seconds, "resync", resync_tick(sink, lambda: forwarder is not None and forwarder.is_behind))(stop)

    return loop


def resync_tick(sink: Sink, is_behind: Callable[[], bool]) -> Callable[[], None]:
    """What to do at each tick. While events queue up, a resync would mostly wake the same objects a second time."""
    skipped = MOST_SKIPPED  # The first is needed, as it starts the polls.

    def tick() -> None:
        nonlocal skipped
        skipped = skipped + 1 if is_behind() and skipped < MOST_SKIPPED else 0
        if not skipped:
            sink(Resync().event())

    return tick
