"""List, then watch, for ever."""

import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from ebbtide.common import logs
from ebbtide.common.ratelimit import backoff
from ebbtide.kube.client import PAGE_SIZE, Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj

Key = tuple[str, str]


@dataclass
class Watcher:
    """Reports each object once and then whenever its fingerprint changes, with None once it is gone."""

    kube: Kube
    kind: Kind
    on_change: Callable[[Key, Obj | None], None]
    namespace: str = ""
    labels: str = ""
    fields: str = ""
    seconds: int = 60
    page_size: int = PAGE_SIZE
    fingerprint: Callable[[Obj], object] = lambda obj: obj["metadata"]["resourceVersion"]
    on_skip: Callable[[], None] = lambda: None
    on_contact: Callable[[], None] = lambda: None
    #: Why it is being refused, if it is.
    problem: str = ""
    _known: dict[Key, object] = field(default_factory=dict)
    _version: str = ""

    def run(self, stop: threading.Event) -> None:
        failures = 0
        while not stop.is_set():
            try:
                self.run_once(stop)
                failures, self.problem = 0, ""
            except Exception as error:
                # Only a lost connection leaves the version usable. A restored etcd, for one, may never reach it.
                if not isinstance(error, ApiError) or error.code not in (0, 429):
                    self.start_over()
                if isinstance(error, ApiError) and error.code == 404 and self.kind.optional:
                    self.on_contact()
                    stop.wait(self.seconds)
                    continue
                failures += 1
                self.problem = str(error) if isinstance(error, ApiError) and error.code in (401, 403, 404) else ""
                if not stop.is_set():
                    logs.lasting_failure("watch interrupted", error, kind=self.kind.name)
            stop.wait(backoff(failures + 1, first=0.05, longest=5))

    def run_once(self, stop: threading.Event) -> None:
        """One watch, after a list if there is no version to go on from. Unlike `run`, it raises what fails."""
        if not self._version:
            self._list()
        self._watch(stop)

    def start_over(self) -> None:
        """The next watch begins with a list."""
        self._version = ""

    def known(self, key: Key) -> object:
        """During `on_change`, the fingerprint from before the change."""
        return self._known.get(key)

    def _list(self) -> None:
        gone, version = set(self._known), ""
        pages = self.kube.pages(self.kind, self.namespace, labels=self.labels, fields=self.fields, limit=self.page_size)
        for page in pages:
            version = page["metadata"]["resourceVersion"]
            gone.difference_update([self._report(item) for item in page.pop("items")])  # Frees the page.
        for key in gone:
            self._forget(key)
        self._version = version
        self.on_contact()

    def _watch(self, stop: threading.Event) -> None:
        for change, obj in self.kube.watch(
            self.kind, self.namespace, self._version, seconds=self.seconds, labels=self.labels, fields=self.fields
        ):
            if stop.is_set():
                return
            if change == "DELETED":
                self._forget(_key(obj))
            elif change != "BOOKMARK":
                self._report(obj)
            self._version, self.problem = obj["metadata"]["resourceVersion"], ""
            self.on_contact()
        self.on_contact()

    def _report(self, obj: Obj) -> Key:
        key, fingerprint = _key(obj), self.fingerprint(obj)
        if self._known.get(key) == fingerprint:
            self.on_skip()
        else:
            self.on_change(key, obj)
            self._known[key] = fingerprint
        return key

    def _forget(self, key: Key) -> None:
        self.on_change(key, None)
        self._known.pop(key, None)


def _key(obj: Obj) -> Key:
    """Interned, as one is kept for every object, and most share their namespace and name with others."""
    return sys.intern(obj["metadata"].get("namespace", "")), sys.intern(obj["metadata"]["name"])
