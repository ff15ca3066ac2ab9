"""Turns watches into events. It keeps nothing that matters: after a restart, the first list names every object."""

import json
import threading
from typing import Any, cast

from ebbtide.common import logs
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.hosts.backlog import Backlog
from ebbtide.hosts.census import Census
from ebbtide.hosts.loops import running
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj
from ebbtide.kube.view import View
from ebbtide.kube.watcher import Key, Watcher
from ebbtide.runtime import metrics
from ebbtide.runtime.controller import Context, Controllers, Interest, Watch, watches_by_kind
from ebbtide.runtime.dispatch import Sink
from ebbtide.runtime.hints import Changed
from ebbtide.runtime.settings import HostSettings

_NOTHING = 0
_BEHIND = 100
# One odd object must not end the watch on all.
_ODDITIES = (LookupError, TypeError, ValueError, AttributeError, RecursionError)


class Forwarder:
    def __init__(self, context: Context[HostSettings], controllers: Controllers, sink: Sink) -> None:
        self._context, self._sink, self._backlog = context, sink, Backlog()
        self._watchers = [self._watcher(kind, interests) for kind, interests in watches_by_kind(controllers).items()]
        self._sink_problem = ""

    def probe_watches(self) -> None:
        for watcher in self._watchers:
            if watcher.problem:
                raise EbbtideError(watcher.problem)

    def probe_sink(self) -> None:
        if self._sink_problem:
            raise EbbtideError(self._sink_problem)

    def run(self, stop: threading.Event) -> None:
        for watcher in self._watchers:
            watcher.on_contact()  # Or a watch that never gets through would have no series to alert on.
            # Not awaited, as a watch sits in a read until the API server next speaks.
            threading.Thread(target=watcher.run, args=(stop,), daemon=True).start()
        with running(*[self._send] * self._context.settings.workers):
            stop.wait()

    @property
    def is_behind(self) -> bool:
        return len(self._backlog) > _BEHIND and not self._sink_problem

    def _watcher(self, kind: Kind, interests: list[Interest]) -> Watcher:
        selectors, skipped = {watch.labels for _, watch in interests}, metrics.CHANGES.labels(kind.name, "skipped")
        names = [reconciler.name for reconciler, _ in interests]
        census = Census(kind, [condition for _, watch in interests for condition in watch.counted])

        def fingerprints(obj: Obj) -> tuple[int, ...]:
            view = View(obj, kind)
            census.count((view.namespace, view.name), view)
            return tuple(fingerprint(watch, obj) for _, watch in interests)

        def on_change(key: Key, obj: Obj | None) -> None:
            affected = set(names)
            if obj:
                before = cast("tuple[int, ...]", watcher.known(key) or (_NOTHING,) * len(interests))
                affected = {name for name, old, new in zip(names, before, fingerprints(obj), strict=True) if old != new}
            else:
                census.count(key, None)
            if affected:
                metrics.CHANGES.labels(kind.name, "forwarded").inc()
                self._backlog.add(Changed(kind.api_version, kind.name, *key, tuple(set(names) - affected)))
            else:
                skipped.inc()

        watcher = Watcher(
            self._context.kube,
            kind,
            on_change,
            self._context.settings.watch_namespace or "",
            labels=selectors.pop() if len(selectors) == 1 else "",
            seconds=round(self._context.settings.watch_timeout),
            fingerprint=fingerprints,
            on_skip=skipped.inc,
            on_contact=lambda: metrics.WATCH_CONTACT.labels(kind.name).set_to_current_time(),
        )
        return watcher

    def _send(self, stop: threading.Event) -> None:
        while not stop.is_set():
            if (change := self._backlog.take(timeout=0.5)) is None:
                continue
            event, failed = change.event(), False
            try:
                self._sink(event)
                self._sink_problem = ""
            except Exception as error:
                failed = not isinstance(error, BadInput)
                about = {"event_id": event.get_id(), "object": event.get_subject()}
                if failed:
                    self._sink_problem = str(error)
                    logs.lasting_failure("will send the event again", error, **about)
                else:
                    logs.failure("the sink refused the event for good", error, **about)
            self._backlog.done(change, failed=failed)


def fingerprint(watch: Watch[Any], obj: Obj) -> int:
    """Equal for two versions of an object that the watch cannot tell apart. Small, as one is kept for each object."""
    view = watch.of(obj)
    try:
        if (relevant := watch.relevant(view)) is None and not view.is_deleting:
            return _NOTHING
        text = json.dumps([view.uid, view.is_deleting, relevant], sort_keys=True, default=vars)
    except _ODDITIES:
        text = view.resource_version
    return hash(text) or 1
