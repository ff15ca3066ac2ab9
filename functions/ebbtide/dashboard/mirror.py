"""One short row for each object of a kind, shared by all viewers and kept fresh by one watch."""

import threading
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from ebbtide.dashboard.reading import IDLE_SECONDS, PATIENCE, STILL_READING, Reading, in_words
from ebbtide.dashboard.settings import DashboardSettings
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj
from ebbtide.kube.watcher import Key
from ebbtide.runtime.controller import Context

R = TypeVar("R", bound=tuple[Any, ...])
_PAGE_SIZE = 250
_PAUSE, _PAUSE_IF_REFUSED = 3, 30


class Mirror(Generic[R]):
    """Unlike a Follower, it lists seldom if it may not watch, and keeps every failure for people to read."""

    def __init__(
        self,
        context: Context[DashboardSettings],
        stop: threading.Event,
        kind: Kind,
        row: Callable[[Obj], R | None],
        labels: str = "",
    ) -> None:
        self._context, self._stop, self._kind, self._row, self._labels = context, stop, kind, row, labels
        self._namespace = (kind.namespaced and context.settings.watch_namespace) or ""
        self._lock, self._tried = threading.Lock(), threading.Event()
        self._began: float | None = None
        self._asked = 0.0
        self._rows: dict[Key, R] | None = None
        self._sorted: list[R] | None = None
        self._unreadable: set[Key] = set()
        self._problem = ""

    def read(self, deadline: float) -> Reading[list[R]]:
        """The rows in their own order."""
        with self._lock:
            self._asked = time.monotonic()
            if self._began is None:
                self._began = self._asked
                threading.Thread(target=self._run, name=f"status {self._kind.name}", daemon=True).start()
            deadline = min(deadline, self._began + PATIENCE)
        self._tried.wait(deadline - time.monotonic())
        with self._lock:
            if self._rows is None:
                return Reading(None, self._problem or STILL_READING)
            if self._sorted is None:
                self._sorted = sorted(self._rows.values())
            if self._problem:
                return Reading(self._sorted, f"This may be out of date. {self._problem}")
            odd = ", ".join("/".join(filter(None, key)) for key in sorted(self._unreadable)[:5])
            return Reading(self._sorted, odd and f"Left out, as a field makes no sense: {odd}")

    def _run(self) -> None:
        version = ""
        while self._goes_on():
            try:
                version = self._watch(version or self._list())
                self._stop.wait(0.1)  # A proxy may end every watch at once.
            except Exception as error:
                version, code = "", error.code if isinstance(error, ApiError) else 0
                absent = f"The cluster has no {self._kind.name} CRD."
                self._problem = {404: absent, 410: ""}.get(code, in_words(error))
                self._tried.set()
                self._stop.wait(_PAUSE_IF_REFUSED if code in (401, 403, 404) else _PAUSE)

    def _is_wanted(self) -> bool:
        return time.monotonic() - self._asked < IDLE_SECONDS and not self._stop.is_set()

    def _goes_on(self) -> bool:
        with self._lock:
            if not (wanted := self._is_wanted()):
                self._began, self._rows, self._sorted, self._problem = None, None, None, ""
                self._tried.clear()
            return wanted

    def _list(self) -> str:
        rows: dict[Key, R] = {}
        unreadable: set[Key] = set()
        for page in self._context.kube.pages(self._kind, self._namespace, labels=self._labels, limit=_PAGE_SIZE):
            version: str = page["metadata"]["resourceVersion"]
            for obj in page.pop("items") or ():
                self._enter(rows, unreadable, obj)
        with self._lock:
            self._rows, self._sorted, self._unreadable, self._problem = rows, None, unreadable, ""
        self._tried.set()
        return version

    def _watch(self, version: str) -> str:
        kube, seconds = self._context.kube, round(self._context.settings.watch_timeout)
        for change, obj in kube.watch(self._kind, self._namespace, version, seconds=seconds, labels=self._labels):
            version = obj["metadata"]["resourceVersion"]
            with self._lock:
                if change != "BOOKMARK" and self._rows is not None:
                    self._enter(self._rows, self._unreadable, obj, gone=change == "DELETED")
                    self._sorted = None
            if not self._is_wanted():
                break
        return version

    def _enter(self, rows: dict[Key, R], unreadable: set[Key], obj: Obj, *, gone: bool = False) -> None:
        key = obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
        rows.pop(key, None)
        unreadable.discard(key)
        try:
            if not gone and (row := self._row(obj)):
                rows[key] = row
        except (LookupError, TypeError, ValueError, AttributeError):  # One odd object must not hide the rest.
            unreadable.add(key)
