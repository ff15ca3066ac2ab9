"""Follows a container's memory and CPU through one run."""

from collections import deque

from ebbtide.agent.process.cgroup import Reading
from ebbtide.resources.update.records import Usage

CPU_WINDOW_SECONDS = 3
_NEARLY_FULL = 0.9


class Meter:
    def __init__(self, now: float, first: Reading) -> None:
        self._first = self._previous = self.last = first
        self._window = deque([(now, first.cpu_seconds)])
        self._memory, self._cores = first.working_set, 0.0

    def add(self, now: float, reading: Reading) -> None:
        self._previous, self.last = self.last, reading
        self._memory = max(self._memory, reading.working_set)
        self._window.append((now, reading.cpu_seconds))
        while now - self._window[1][0] >= CPU_WINDOW_SECONDS:
            self._window.popleft()
        if now - self._window[0][0] >= CPU_WINDOW_SECONDS:
            self._cores = max(self._cores, self._recent_cores())

    @property
    def saw_oom_kill(self) -> bool:
        return self.last.oom_kills > self._first.oom_kills

    @property
    def is_running_out(self) -> bool:
        """Now, or at this pace by the next reading."""
        soon = self.last.held + max(0, self.last.held - self._previous.held)
        killing = self.last.oom_kills > self._previous.oom_kills
        return killing or (self.last.limit is not None and soon > self.last.limit * _NEARLY_FULL)

    def usage(self) -> Usage:
        """A run that is shorter than the window has its average."""
        return Usage(self._memory, round(1000 * (self._cores or self._recent_cores())))

    def _recent_cores(self) -> float:
        (began, before), (ended, after) = self._window[0], self._window[-1]
        return (after - before) / (ended - began) if ended > began else 0
