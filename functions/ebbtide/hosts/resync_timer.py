"""When a host starts a resync."""

from collections.abc import Callable

from ebbtide.runtime.dispatch import Sink
from ebbtide.runtime.hints import Resync

MOST_SKIPPED = 4


def resync_tick(sink: Sink, is_behind: Callable[[], bool]) -> Callable[[], None]:
    """What to do at each tick. While events queue up, a resync would mostly wake the same objects a second time."""
    skipped = 0

    def tick() -> None:
        nonlocal skipped
        skipped = skipped + 1 if is_behind() and skipped < MOST_SKIPPED else 0
        if not skipped:
            sink(Resync().event())

    return tick
