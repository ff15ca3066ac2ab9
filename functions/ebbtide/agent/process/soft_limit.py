"""Holds the agent's own memory to its container's request, as far as it can. Nothing fails for being over it."""

import ctypes
import gc
import mmap
import os
import threading
import time
from dataclasses import dataclass
from pathlib import Path

_LOOK_EVERY = 1
_WORTH_A_TRY = 2**20


@dataclass
class SoftLimit:
    limit: int
    pids: tuple[int, ...]
    #: What the last try left. Without this, memory that is really in use would be searched again and again.
    _floor: int = 0

    def enforce(self) -> None:
        used = self.used()
        self._floor = min(self._floor, used)
        if used > max(self.limit, self._floor + _WORTH_A_TRY):
            gc.collect()
            getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)(0)  # Only glibc keeps freed pages, and has this.
            self._floor = self.used()

    def used(self) -> int:
        """Resident pages that no file backs."""
        counts = (Path(f"/proc/{pid}/statm").read_text().split() for pid in self.pids)
        return sum(int(resident) - int(shared) for _, resident, shared, *_ in counts) * mmap.PAGESIZE


def watch(request: str) -> None:
    """For this process and the one that started it. No request, or one of zero, means no limit."""
    if request.isdecimal() and int(request):
        limit = SoftLimit(int(request), (os.getpid(), os.getppid()))

        def keep() -> None:
            while True:
                limit.enforce()
                time.sleep(_LOOK_EVERY)

        threading.Thread(target=keep, daemon=True).start()
