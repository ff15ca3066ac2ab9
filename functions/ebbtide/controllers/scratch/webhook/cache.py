"""Keeps the sizes of the nodes in memory, so that admitting a pod takes no request."""

import math
import threading
import time
from collections.abc import Callable

from ebbtide.common import logs
from ebbtide.controllers.scratch.webhook.sizes import Sizes

REFRESH_SECONDS = 30
# The API server waits three seconds for the webhook.
WAIT_SECONDS = 2
# However many oversized pods arrive, there is one reading at a time, with this much between their starts.
_GAP_SECONDS = 0.5


class SizeCache:
    """Goes by the wall clock, which also runs while Lambda has the process frozen."""

    def __init__(self, read: Callable[[], Sizes]) -> None:
        self._read, self._changed = read, threading.Condition()
        self._sizes = Sizes()
        #: Readings are numbered from 1.
        self._begun = self._ended = self._succeeded = self._wanted = 0
        self._began_at = self._read_at = self._needed_at = 0.0
        self._reading = False

    def recent(self) -> Sizes:
        """Sizes that are not much too old serve while newer are read.

        Any other reading is waited for, since on Lambda a thread runs only for as long as somebody waits.
        """
        with self._changed:
            if _is_within(self._read_at, 2 * REFRESH_SECONDS):
                if not self._reading and not _is_within(self._began_at, REFRESH_SECONDS):
                    self._ask()
                return self._sizes
            if not _is_within(self._needed_at, REFRESH_SECONDS if self._reading else WAIT_SECONDS):
                self._needed_at = time.time()
                self._ask()
            wanted, left = self._wanted, self._needed_at + WAIT_SECONDS - time.time()
            self._changed.wait_for(lambda: self._ended >= wanted, max(0, min(left, WAIT_SECONDS)))
            return self._sizes

    def current(self, seconds: float, since: float = math.inf) -> Sizes | None:
        """A reading that began after this call or `since`, or None if there is none in time."""
        with self._changed:
            if since < self._read_at <= time.time():
                return self._sizes
            number = self._ask()
            self._changed.wait_for(lambda: self._ended >= number, seconds)
            return self._sizes if self._succeeded >= number else None

    def _ask(self) -> int:
        self._wanted = self._begun + 1
        if not self._reading:
            self._reading = True
            threading.Thread(target=self._work, name="node sizes", daemon=True).start()
        return self._wanted

    def _work(self) -> None:
        while True:
            time.sleep(max(0, min(self._began_at + _GAP_SECONDS - time.time(), _GAP_SECONDS)))
            with self._changed:
                self._begun, self._began_at = self._begun + 1, time.time()
            sizes = self._try_read()
            with self._changed:
                self._ended, self._reading = self._begun, self._wanted > self._begun
                if sizes is not None:
                    self._sizes, self._succeeded, self._read_at = sizes, self._begun, self._began_at
                self._changed.notify_all()
                if not self._reading:
                    return

    def _try_read(self) -> Sizes | None:
        try:
            return self._read()
        except Exception as error:
            logs.lasting_failure("no pod is refused while the sizes of the nodes are unknown", error)
            return None


def _is_within(at: float, seconds: float) -> bool:
    return 0 <= time.time() - at < seconds
