"""The one way from an event to the reconcilers and batch jobs. Every host calls it."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import TypeVar
from weakref import WeakValueDictionary

from ebbtide.common import logs
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.kube.kinds import Ref, check_namespace, is_name
from ebbtide.runtime import events, hints, metrics, resync
from ebbtide.runtime.apply import Applier, Stale
from ebbtide.runtime.controller import Context, Controllers, Key, Part, Reconciler, watches_by_kind
from ebbtide.runtime.events import CloudEvent
from ebbtide.runtime.hints import Changed, Hint, Marker, Resume, Resync, Wake
from ebbtide.runtime.plan import Plan
from ebbtide.runtime.settings import RuntimeSettings

M = TypeVar("M", bound=Marker)

MAX_ATTEMPTS = 6
# A loop with such a pause in it cannot run away, so the count of hops starts again there.
_CALM_SECONDS = 60
_IGNORED = (hints.CHANGED, hints.NOTIFICATION_PREFIX)
_hops = ContextVar("hops", default=0)

#: Returns once the event is handled. `BadInput` means never send it again; any other error means retry.
Sink = Callable[[CloudEvent], None]


class Dispatcher:
    def __init__(
        self,
        context: Context[RuntimeSettings],
        controllers: Controllers,
        store: Callable[[CloudEvent, float], None],
        applier: Applier | None = None,
    ) -> None:
        """`store` keeps a marker and delivers it after a delay."""
        self._context, self._store, self._applier = context, store, applier or Applier(context.kube)
        self._controllers = {each.name: each for each in controllers if each.takes_events}
        self._reconcilers = {each.name: each for controller in controllers for each in controller.reconcilers}
        self._jobs = {each.name: each for controller in controllers for each in controller.jobs}
        self._controller_of = {part.name: each.name for each in controllers for part in each.parts}
        self._watches = watches_by_kind(controllers)
        self._kinds = {(kind.group, kind.name): kind for kind in self._watches}
        self._locks: WeakValueDictionary[Wake, threading.RLock] = WeakValueDictionary()
        self._locks_lock = threading.Lock()

    def check(self, event: CloudEvent) -> Hint | None:
        """What the event means, or None if it is not for us. It makes no request."""
        hint = hints.read(event)
        if hint is None or isinstance(hint, Resync):
            return hint
        if isinstance(hint, Changed):
            if self._changed_object(hint) is None:
                return None
        elif part := (self._reconcilers if isinstance(hint, Wake) else self._jobs).get(hint.function):
            hint = _addressed(part, hint)
            if not part.namespaced:
                return hint
        only = self._context.settings.watch_namespace
        return None if only and hint.namespace != only else hint

    def __call__(self, event: CloudEvent) -> None:
        with logs.scope(event_id=event.get_id()):
            try:
                handled = self._handle(event)
            except Exception as error:
                metrics.EVENTS.labels("rejected" if isinstance(error, BadInput) else "failed").inc()
                raise
            metrics.LAST_EVENT.set_to_current_time()
            metrics.EVENTS.labels("handled" if handled else "ignored").inc()

    def _handle(self, event: CloudEvent) -> bool:
        hint, hops = self.check(event), str(event.get_extension("hops") or 0)
        if not hops.isdecimal() or int(hops) > self._context.settings.max_hops:
            raise BadInput(
                "the chain of markers is longer than --max-hops; the next resync finds any work that is left"
            )
        _hops.set(int(hops))
        if isinstance(hint, Resync) and event.get_extension("concern") in (None, *self._controllers):
            self._store_all(resync.step(self._context, list(self._controllers.values()), hint))
        elif isinstance(hint, Changed):
            self._reconcile_all(list(self._owners(hint)))
        elif isinstance(hint, Wake) and hint.function in self._reconcilers:
            self._reconcile_all([hint])
        elif isinstance(hint, Resume) and hint.function in self._jobs:
            with _scope(self._jobs[hint.function], hint):
                self._settle(hint)
        elif (type_ := event.get_type()).startswith(hints.OUR_PREFIX) and not type_.startswith(_IGNORED):
            raise EbbtideError(f"this {type_} event is for another controller or namespace, or a newer release")
        return hint is not None

    def _changed_object(self, changed: Changed) -> Ref | None:
        """None if no reconciler watches its kind."""
        if (kind := self._kinds.get((changed.api_version.rpartition("/")[0], changed.kind))) is None:
            return None
        if kind.namespaced and not changed.namespace:
            raise BadInput(f"the event names no namespace for the {kind.name}")
        return kind.ref(changed.namespace, changed.name)

    def _owners(self, changed: Changed) -> Iterator[Wake]:
        if (ref := self._changed_object(changed)) is None:
            return
        interests = [(each, watch) for each, watch in self._watches[ref.kind] if each.name not in changed.spares]
        child = self._context.kube.get(ref) if any(watch.reads for _, watch in interests) else None
        for reconciler, watch in interests:
            if (name := watch.owner(ref.name, watch.of(child) if child else None)) and is_name(name):
                yield _addressed(reconciler, Wake(reconciler.name, ref.namespace, name))

    def _reconcile_all(self, wakes: list[Wake]) -> None:
        """One reconciler's failure does not keep the others from their work."""
        failure = None
        for wake in wakes:
            with _scope(self._reconcilers[wake.function], wake), self._lock(wake):
                try:
                    self._settle(wake)
                except Exception as error:
                    _count(wake, "failed")
                    logs.failure("reconcile failed", error)
                    failure = error
        if isinstance(failure, BadInput):  # The event was fine, so it must not be dropped.
            raise EbbtideError(str(failure)) from failure
        if failure:
            raise failure

    def _settle(self, work: Marker) -> None:
        """Decides and applies until a plan has gone through that asks for no more."""
        context, wrote, early = self._context, False, work.due is not None and work.due > time.time()
        for _ in range(MAX_ATTEMPTS):
            try:
                plan = self._applier.apply(self._decide(context, work))
            except Stale:
                if isinstance(work, Resume):  # A second step may not fit in this invocation, so the queue retries.
                    raise
                _count(work, "stale")
                context = replace(context, conflicted=True)
                continue
            _count(work, "changed" if plan.writes else "settled")
            logs.debug("reconciled", writes=len(plan.writes))
            wrote = wrote or bool(plan.writes)
            self._store_all(plan.markers)
            if not plan.again:
                # A timer that came early, by this machine's clock, is put back.
                if plan.requeue_at is not None and (wrote or (early and plan.requeue_at == work.due)):
                    self._store_all([replace(work, due=plan.requeue_at)])
                return
        raise EbbtideError(f"{work.name} kept changing while {work.function} tried {MAX_ATTEMPTS} times")

    def _decide(self, context: Context[RuntimeSettings], work: Marker) -> Plan:
        key = Key(work.namespace, work.name)
        if isinstance(work, Wake):
            return self._reconcilers[work.function].reconcile(context, key)
        return self._jobs[work.function].step(context, self._applier, key, work.progress)

    def _store_all(self, markers: Iterable[Marker | Resync]) -> None:
        for marker in markers:
            due = None if isinstance(marker, Resync) else marker.due
            delay = max(0, due - time.time()) if due else 0
            hops = _hops.get() + 1 if delay < _CALM_SECONDS else None
            self._store(events.extended(marker.event(), concern=self._controller_for(marker), hops=hops), delay)
            metrics.MARKERS.labels("stored").inc()

    def _controller_for(self, marker: Marker | Resync) -> str | None:
        """Lets a pump send the marker to the right one of several hosts."""
        if not isinstance(marker, Resync):
            return self._controller_of[marker.function]
        return next(iter(self._controllers)) if len(self._controllers) == 1 else None

    def _lock(self, wake: Wake) -> threading.RLock:
        """Spares the API server writes that would only conflict. Correctness never rests on this lock."""
        with self._locks_lock:
            return self._locks.setdefault(replace(wake, due=None), threading.RLock())


def _addressed(part: Part, marker: M) -> M:
    """The marker with a namespace only if its addressee has them. Its names are checked, as anyone may have sent it."""
    if part.namespaced and not marker.namespace:
        raise BadInput(f"the event names no namespace for {part.name}")
    if not is_name(marker.name):
        raise BadInput(f"{marker.name[:80]!r} is not a valid name for an object")
    return replace(marker, namespace=check_namespace(marker.namespace) if part.namespaced else "")


def _count(work: Marker, outcome: str) -> None:
    if isinstance(work, Wake):
        metrics.RECONCILES.labels(work.function, outcome).inc()


@contextmanager
def _scope(part: Part, work: Marker) -> Iterator[None]:
    kind = part.kind.name if isinstance(part, Reconciler) and part.kind else ""
    about = "/".join(filter(None, (kind, work.namespace, work.name)))
    with logs.scope(function=part.name, object=about), metrics.RECONCILE_SECONDS.labels(part.name).time():
        yield
