"""Loops that run in threads until they are told to stop."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ebbtide.common import logs

Loop = Callable[[threading.Event], None]


@contextmanager
def running(*loops: Loop) -> Iterator[None]:
    """Runs the loops during the block, and waits for them after it."""
    stop = threading.Event()
    threads = [threading.Thread(target=loop, args=(stop,), daemon=True) for loop in loops]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def every(seconds: float, name: str, action: Callable[[], None]) -> Loop:
    """Acts at once and then after each pause, whatever fails."""

    def loop(stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                action()
            except Exception as error:
                logs.lasting_failure("a periodic task failed", error, task=name)
            stop.wait(seconds)

    return loop
