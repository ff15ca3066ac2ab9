"""Turns watches into work for each change's owner. After a restart, the first list names every object."""

import json
import threading
import uuid
from contextlib import suppress
from typing import Any, cast

from ebbtide.common import logs
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.hosts.census import Census
from ebbtide.hosts.loops import running
from ebbtide.hosts.workqueue import SPARE_WORKERS, Work, WorkQueue
from ebbtide.kube.cache import Cache, Store
from ebbtide.kube.kinds import Kind, is_name
from ebbtide.kube.objects import Obj
from ebbtide.kube.view import View
from ebbtide.kube.watcher import Key, Watcher
from ebbtide.runtime import events, metrics, shards
from ebbtide.runtime.controller import Context, Controllers, Interest, Reconciler, Watch, watches_by_kind
from ebbtide.runtime.dispatch import Sink
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.settings import HostSettings

_NOTHING = 0
_BEHIND = 100
# One odd object must not end the watch on all.
_ODDITIES = (LookupError, TypeError, ValueError, AttributeError, RecursionError)


class Forwarder:
    def __init__(
        self, context: Context[HostSettings], controllers: Controllers, sink: Sink, cache: Cache | None = None
    ) -> None:
        """It fills the `cache`, which is for a sink in this process."""
        settings, self._context, self._sink, self._sink_problem = context.settings, context, sink, ""
        self._queue = WorkQueue(settings.workers)
        self._kind_of = {each.name: each.kind for controller in controllers for each in controller.reconcilers}
        self._interests = watches_by_kind(controllers, for_cache=cache is not None)
        cached = list(shards.KINDS if settings.shard else ())
        if cache is not None:
            cached += watches_by_kind([each for each in controllers if each.uses_cache], for_cache=True)
        self._cache = Cache() if cache is None else cache
        kinds = dict.fromkeys([*self._interests, *cached])
        self._watchers = {kind: self._watcher(kind, is_cached=kind in cached) for kind in kinds}

    def probe_watches(self) -> None:
        for watcher in self._watchers.values():
            if watcher.problem:
                raise EbbtideError(watcher.problem)

    def probe_sink(self) -> None:
        if self._sink_problem:
            raise EbbtideError(self._sink_problem)

    def run(self, stop: threading.Event) -> None:
        for watcher in self._watchers.values():
            watcher.on_contact()  # Or a watch that never gets through would have no series to alert on.
            # Not awaited, as a watch sits in a read until the API server next speaks.
            threading.Thread(target=watcher.run, args=(stop,), daemon=True).start()
        with running(*[self._send] * (self._context.settings.workers + SPARE_WORKERS)):
            stop.wait()

    @property
    def is_behind(self) -> bool:
        return len(self._queue) > _BEHIND and not self._sink_problem

    @property
    def is_filling_cache(self) -> bool:
        """Until that is done, a look at each object would cost requests."""
        return any(each.store and not each.has_listed and not each.has_failed for each in self._watchers.values())

    def _watcher(self, kind: Kind, *, is_cached: bool) -> Watcher:
        watches, settings = [watch for _, watch in self._interests.get(kind, ())], self._context.settings
        labels, name = _shared({each.labels for each in watches}), _shared({each.name for each in watches})
        namespace = (kind.namespaced and settings.watch_namespace) or ""
        census = Census(kind, [condition for watch in watches for condition in watch.counted])
        if is_cached:
            self._cache[kind] = Store(namespace, labels, name)

        def fingerprints(obj: Obj) -> tuple[int, ...]:
            view = View(obj, kind)
            census.count((view.namespace, view.name), view)
            return tuple(fingerprint(watch, obj) for watch in watches)

        def on_change(key: Key, obj: Obj | None) -> None:
            if obj is None:
                census.count(key, None)
            self._notice(watcher, key, obj, is_news=watcher.has_listed)

        watcher = Watcher(
            self._context.kube,
            kind,
            on_change,
            namespace,
            labels,
            f"metadata.name={name}" if name else "",
            seconds=round(settings.watch_timeout),
            fingerprint=fingerprints,
            on_skip=metrics.CHANGES.labels(kind.name, "skipped").inc,
            on_contact=lambda: metrics.WATCH_CONTACT.labels(kind.name).set_to_current_time(),
            store=self._cache.get(kind),
            on_long_list=lambda version: threading.Thread(
                target=self._bridge, args=(watcher, version), daemon=True
            ).start(),
            dispensable=all(watch.for_cache for watch in watches),
        )
        return watcher

    def _bridge(self, listing: Watcher, version: str) -> None:
        """Reports changes while a long list is being read. The watch that follows the list reports them again."""
        listed = threading.Event()

        def on_change(key: Key, obj: Obj | None) -> None:
            if listing.is_watching:
                listed.set()
            else:
                self._notice(bridge, key, obj, is_news=True)

        bridge = Watcher(listing.kube, listing.kind, on_change, listing.namespace, listing.labels, listing.fields)
        bridge.fingerprint = listing.fingerprint
        with suppress(EbbtideError):
            bridge.run_from(version, listed)

    def _notice(self, watcher: Watcher, key: Key, obj: Obj | None, *, is_news: bool) -> None:
        interests = self._interests.get(watcher.kind, [])
        before = cast("tuple[int, ...]", watcher.known(key) or (_NOTHING,) * len(interests))
        outcome = "skipped"
        for (reconciler, watch), old in zip(interests, before, strict=True):
            if obj and fingerprint(watch, obj) in (old, _NOTHING):
                continue
            view = watch.of(obj) if obj else None
            if (wake := _owner((reconciler, watch), key, view)) and not self._leaves_with(
                reconciler, wake, watch, view
            ):
                is_urgent = is_news or (watch.kind == reconciler.kind and watch.due and view and not view.is_observed)
                self._queue.add(wake, background=watch.background or not is_urgent)
                outcome = "forwarded"
        metrics.CHANGES.labels(watcher.kind.name, outcome).inc()

    def _leaves_with(self, reconciler: Reconciler[Any], wake: Wake, watch: Watch[Any], child: View | None) -> bool:
        """Whether the change is only that of a child which goes after its owner."""
        owners = self._watchers.get(reconciler.kind) if reconciler.kind and reconciler.kind != watch.kind else None
        is_leaving = child is None or (child.is_deleting and not child.finalizers)
        return is_leaving and owners is not None and owners.has_listed and not owners.known((wake.namespace, wake.name))

    def _send(self, stop: threading.Event) -> None:
        while not stop.is_set():
            if work := self._queue.take(timeout=0.5, background=not self.is_filling_cache):
                self._queue.done(work.wake, failed=not self._deliver(work))

    def _deliver(self, work: Work) -> bool:
        """False if it must be tried again."""
        wake = work.wake
        event = events.extended(wake.event(), id=str(uuid.uuid4()), cause=work.cause.value)
        about = {"event_id": event.get_id(), "object": event.get_subject()}
        try:
            shard = shards.Shard(self._context.settings.shard, self._context.kube, self._cache)
            if shard.has(self._kind_of[wake.function], wake.namespace, wake.name):
                self._sink(event)
                self._sink_problem = ""
        except BadInput as error:
            logs.failure("the sink refused the event for good", error, **about)
        except Exception as error:
            self._sink_problem = str(error)
            logs.lasting_failure("will send the event again", error, **about)
            return False
        return True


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


def _owner(interest: Interest, key: Key, view: View | None) -> Wake | None:
    (reconciler, watch), (namespace, name) = interest, key
    try:
        owner = watch.owner(name, view if watch.reads else None)
    except _ODDITIES:
        return None
    return (
        Wake(reconciler.name, namespace if reconciler.namespaced else "", owner) if owner and is_name(owner) else None
    )


def _shared(asked: set[str]) -> str:
    return asked.pop() if len(asked) == 1 else ""
