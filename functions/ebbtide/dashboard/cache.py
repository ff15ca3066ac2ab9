"""One short row for each object of a kind, shared by all viewers and kept fresh by one watch."""

import threading
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from ebbtide.dashboard.reading import IDLE_SECONDS, STILL_READING, TIMEOUT, Reading, describe_error
from ebbtide.dashboard.settings import DashboardSettings
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import Obj
from ebbtide.kube.view import View
from ebbtide.kube.watcher import Key, Watcher
from ebbtide.runtime.controller import Context

V = TypeVar("V", bound=View)
#: Rows are tuples, and sort by their first fields.
R = TypeVar("R", bound=tuple[Any, ...])
_PAGE_SIZE = 250
_PAUSE, _PAUSE_IF_REFUSED = 3, 30


class _Table(Generic[R]):
    """The rows of one list, and of the watches that follow it."""

    def __init__(self, to_row: Callable[[Obj], R | None]) -> None:
        self._to_row, self._lock = to_row, threading.Lock()
        self._rows: dict[Key, R] = {}
        self._sorted: list[R] | None = None
        self._unreadable: set[Key] = set()

    def update(self, key: Key, obj: Obj | None) -> None:
        with self._lock:
            self._sorted = None
            self._rows.pop(key, None)
            self._unreadable.discard(key)
            try:
                if obj and (row := self._to_row(obj)):
                    self._rows[key] = row
            except (LookupError, TypeError, ValueError, AttributeError):  # One odd object must not hide the rest.
                self._unreadable.add(key)

    def read(self) -> Reading[list[R]]:
        with self._lock:
            if self._sorted is None:
                self._sorted = sorted(self._rows.values())
            odd = ", ".join("/".join(filter(None, key)) for key in sorted(self._unreadable)[:5])
            return Reading(self._sorted, odd and f"Left out, as a field makes no sense: {odd}")


class Cache(Generic[R]):
    """It watches from the first `read` until nobody reads any more, and keeps each failure for people to see."""

    def __init__(
        self,
        context: Context[DashboardSettings],
        stop: threading.Event,
        view: type[V],
        to_row: Callable[[V], R | None],
        labels: str = "",
    ) -> None:
        self._context, self._stop, self._kind, self._labels = context, stop, view.own_kind(), labels
        self._to_row: Callable[[Obj], R | None] = lambda obj: to_row(view(obj, self._kind))
        self._lock, self._has_tried = threading.Lock(), threading.Event()
        self._started_at: float | None = None
        self._read_at = 0.0
        self._table: _Table[R] | None = None
        self._problem = ""

    def read(self, deadline: float) -> Reading[list[R]]:
        with self._lock:
            self._read_at = time.monotonic()
            if self._started_at is None:
                self._started_at = self._read_at
                threading.Thread(target=self._run, name=f"status {self._kind.name}", daemon=True).start()
            deadline = min(deadline, self._started_at + TIMEOUT)
        self._has_tried.wait(deadline - time.monotonic())
        with self._lock:
            table, problem = self._table, self._problem
        if table is None:
            return Reading(None, problem or STILL_READING)
        rows = table.read()
        return Reading(rows.value, f"This may be out of date. {problem}") if problem else rows

    def _run(self) -> None:
        """Unlike `Watcher.run`, it ends by itself, and lists seldom if it may not watch."""
        watcher = self._new_watcher()
        while not self._end_if_idle():
            try:
                watcher.run_once(self._stop)
                self._stop.wait(0.1)  # A proxy may end every watch at once.
            except Exception as error:
                watcher, code = self._new_watcher(), error.code if isinstance(error, ApiError) else 0
                absent = f"The cluster has no {self._kind.name} CRD."
                self._problem = {404: absent, 410: ""}.get(code, describe_error(error))
                self._has_tried.set()
                self._stop.wait(_PAUSE_IF_REFUSED if code in (401, 403, 404) else _PAUSE)

    def _new_watcher(self) -> Watcher:
        """It fills a table of its own, which is shown only once the list is whole."""
        table, settings = _Table(self._to_row), self._context.settings
        return Watcher(
            self._context.kube,
            self._kind,
            table.update,
            (self._kind.namespaced and settings.watch_namespace) or "",
            self._labels,
            seconds=round(settings.watch_timeout),
            page_size=_PAGE_SIZE,
            on_contact=lambda: self._show(table),
        )

    def _show(self, table: _Table[R]) -> None:
        with self._lock:
            self._table, self._problem = table, ""
        self._has_tried.set()

    def _end_if_idle(self) -> bool:
        with self._lock:
            is_idle = time.monotonic() - self._read_at >= IDLE_SECONDS or self._stop.is_set()
            if is_idle:
                self._started_at, self._table, self._problem = None, None, ""
                self._has_tried.clear()
            return is_idle
