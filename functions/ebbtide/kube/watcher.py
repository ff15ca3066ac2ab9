"""List, then watch, for ever."""

import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ebbtide.common import logs
from ebbtide.common.ratelimit import backoff
from ebbtide.kube.client import PAGE_SIZE, Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj

if TYPE_CHECKING:
    from ebbtide.kube.cache import Store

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
    #: Is kept as the watch shows the objects, and is up to date before `on_change` is called.
    store: "Store | None" = None
    #: Is given the version of a list with more pages to come, from which a second watcher could begin at once.
    on_long_list: Callable[[str], None] = lambda version: None
    #: Whether a refusal is nothing to worry about.
    dispensable: bool = False
    has_listed: bool = False
    is_watching: bool = False
    has_failed: bool = False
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
                code = error.code if isinstance(error, ApiError) else None
                # Only a lost connection leaves the version usable. A restored etcd, for one, may never reach it.
                if code not in (0, 429):
                    self.start_over()
                if (code == 404 and self.kind.optional) or (code == 403 and self.dispensable):
                    self.has_listed = True
                    self.on_contact()
                    stop.wait(self.seconds)
                    continue
                failures, self.has_failed = failures + 1, True
                self.problem = str(error) if code in (401, 403, 404) else ""
                if not stop.is_set():
                    logs.lasting_failure("watch interrupted", error, kind=self.kind.name)
            stop.wait(backoff(failures + 1, first=0.05, longest=5))

    def run_once(self, stop: threading.Event) -> None:
        """One watch, after a list if there is no version to go on from. Unlike `run`, it raises what fails."""
        if not self._version:
            self._list()
        try:
            self._set_watching(True)
            self._watch(stop)
        except BaseException:
            self._set_watching(False)
            raise

    def run_from(self, version: str, stop: threading.Event) -> None:
        """One watch with no list before it."""
        self._version = version
        self._watch(stop)

    def start_over(self) -> None:
        """The next watch begins with a list."""
        self._version = ""

    def known(self, key: Key) -> object:
        """During `on_change`, the fingerprint from before the change."""
        return self._known.get(key)

    def _list(self) -> None:
        gone, version = set(self._known), ""
        if self.store:
            self.store.clear()
        pages = self.kube.pages(self.kind, self.namespace, labels=self.labels, fields=self.fields, limit=self.page_size)
        for page in pages:
            if not version and page["metadata"].get("continue"):
                self.on_long_list(page["metadata"]["resourceVersion"])
            version = page["metadata"]["resourceVersion"]
            # Unlike a watch, a list of a built-in kind leaves out each item's type. Taking the items frees the page.
            typed = (self.kind.new(item["metadata"]) | item for item in page.pop("items"))
            gone.difference_update(list(map(self._report, typed)))
        for key in gone:
            self._forget(key)
        if self.store:
            self.store.listed_at(version)
        self._set_watching(True)
        self._version, self.has_listed = version, True
        self.on_contact()

    def _watch(self, stop: threading.Event) -> None:
        for change, obj in self.kube.watch(
            self.kind, self.namespace, self._version, seconds=self.seconds, labels=self.labels, fields=self.fields
        ):
            if stop.is_set():
                return
            if change == "DELETED":
                self._report_gone(obj)
            elif change != "BOOKMARK":
                self._report(obj)
            self._version, self.problem = obj["metadata"]["resourceVersion"], ""
            self.on_contact()
        self.on_contact()

    def _report(self, obj: Obj) -> Key:
        key, fingerprint = key_of(obj), self.fingerprint(obj)
        if self.store:
            self.store.take(obj)
        if self._known.get(key) == fingerprint:
            self.on_skip()
        else:
            self.on_change(key, obj)
            self._known[key] = fingerprint
        return key

    def _report_gone(self, obj: Obj) -> None:
        if self.store:
            self.store.take(obj, gone=True)
        self._forget(key_of(obj))

    def _set_watching(self, is_watching: bool) -> None:
        self.is_watching = is_watching
        if self.store:
            self.store.is_whole = is_watching

    def _forget(self, key: Key) -> None:
        self.on_change(key, None)
        self._known.pop(key, None)


def key_of(obj: Obj) -> Key:
    """Interned, as one is kept for every object, and most share their namespace and name with others."""
    return sys.intern(obj["metadata"].get("namespace", "")), sys.intern(obj["metadata"]["name"])
