"""The one way from an event to the reconcilers and batch jobs. Every host calls it."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import TypeVar
from weakref import WeakValueDictionary

from ebbtide.common import logs
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.kube.cache import Cache
from ebbtide.kube.client import GIVES_WAY
from ebbtide.kube.errors import ApiError, Stale
from ebbtide.kube.kinds import Ref, check_namespace, is_name
from ebbtide.kube.reader import NeedsLiveReads, Reader
from ebbtide.runtime import events, hints, metrics, resync
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context, Controllers, Key, Part, Reconciler, watches_by_kind
from ebbtide.runtime.events import CloudEvent
from ebbtide.runtime.hints import Cause, Changed, Hint, Marker, Resume, Resync, Wake
from ebbtide.runtime.plan import Plan, Write
from ebbtide.runtime.settings import RuntimeSettings
from ebbtide.runtime.trace import Look, looking, tracing

M = TypeVar("M", bound=Marker)

MAX_ATTEMPTS = 6
# A loop with such a pause in it cannot run away, so the count of hops starts again there.
_CALM_SECONDS = 60
_IGNORED = (hints.CHANGED, hints.NOTIFICATION_PREFIX)
_hops = ContextVar("hops", default=0)
_is_background = ContextVar("is_background", default=False)

#: Returns once the event is handled. `BadInput` means never send it again; any other error means retry.
Sink = Callable[[CloudEvent], None]


class Dispatcher:
    def __init__(
        self,
        context: Context[RuntimeSettings],
        controllers: Controllers,
        store: Callable[[CloudEvent, float], None],
        applier: Applier | None = None,
        cache: Cache | None = None,
    ) -> None:
        """`store` keeps a marker and delivers it after a delay. A `cache` must be one that this host's watches fill."""
        self._context, self._store, self._cache = context, store, Cache() if cache is None else cache
        self._applier = applier or Applier(context.kube, on_answer=self._cache.keep)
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
        gives_way = GIVES_WAY.set(Cause.of(event) in (Cause.BURST, Cause.BACKGROUND))
        with logs.scope(event_id=event.get_id()), tracing() as trace:
            try:
                trace.outcome = "handled" if self._handle(event) else "ignored"
                metrics.LAST_EVENT.set_to_current_time()
            except Exception as error:
                trace.outcome, trace.error = "rejected" if isinstance(error, BadInput) else "failed", _shown(error)
                raise
            finally:
                GIVES_WAY.reset(gives_way)
                metrics.EVENTS.labels(trace.outcome or "failed").inc()
                decisions = [f"{look.function} {look.object}: {look.decision}" for look in trace.looks]
                logs.info("event", type=event.get_type(), outcome=trace.outcome, decisions=decisions)

    def _handle(self, event: CloudEvent) -> bool:
        hint, hops = self.check(event), str(event.get_extension("hops") or 0)
        if not hops.isdecimal() or int(hops) > self._context.settings.max_hops:
            raise BadInput(
                "the chain of markers is longer than --max-hops; the next resync finds any work that is left"
            )
        _hops.set(int(hops))
        cause = Cause.of(event)
        _is_background.set(cause == Cause.BACKGROUND or isinstance(hint, Resync))
        if isinstance(hint, Resync) and event.get_extension("concern") in (None, *self._controllers):
            self._store_all(resync.step(self._context, list(self._controllers.values()), hint, self._cache))
        elif isinstance(hint, Changed):
            self._reconcile_all(list(dict.fromkeys(self._owners(hint))))
        elif isinstance(hint, Wake) and hint.function in self._reconcilers:
            # With no cause, it may be about a change that our watches have yet to see, and will not report.
            self._reconcile_all([hint], guessing=cause is not None)
        elif event.get_type() == hints.WAKE and cause and not event.get_extension("concern"):
            return False  # From a forwarder, which may send each change to every host.
        elif isinstance(hint, Resume) and hint.function in self._jobs:
            with _scope(self._jobs[hint.function], hint) as look:
                self._settle(hint, look)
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

    def _reconcile_all(self, wakes: list[Wake], *, guessing: bool = False) -> None:
        """One reconciler's failure does not keep the others from their work."""
        failure = None
        for wake in wakes:
            with _scope(self._reconcilers[wake.function], wake) as look, self._lock(wake):
                try:
                    self._settle(wake, look, guessing=guessing)
                except Exception as error:
                    look.fail(_shown(error))
                    _count(wake, "failed")
                    logs.failure("reconcile failed", error)
                    failure = error
        if isinstance(failure, BadInput):  # The event was fine, so it must not be dropped.
            raise EbbtideError(str(failure)) from failure
        if failure:
            raise failure

    def _settle(self, work: Marker, look: Look, *, guessing: bool = False) -> None:
        """Decides and applies until a plan has gone through that asks for no more."""
        context, cache = self._context, self._cache
        wrote, early = False, work.due is not None and work.due > time.time()
        for _ in range(MAX_ATTEMPTS):
            try:
                plan = self._applier.apply(self._decide(context, work, cache, guessing=guessing))
            except (NeedsLiveReads, Stale) as error:
                if isinstance(work, Resume):  # A second step may not fit in this invocation, so the queue retries.
                    raise
                _count(work, "stale")
                context, cache = replace(context, conflicted=context.conflicted or isinstance(error, Stale)), Cache()
                continue
            _count(work, "changed" if plan.writes else "settled")
            look.conclude(plan)
            logs.debug("reconciled", writes=len(plan.writes), reason=look.reason)
            if plan.writes and isinstance(work, Wake):  # What follows from a change is no background work.
                _is_background.set(False)
            wrote = wrote or bool(plan.writes)
            self._follow(plan.markers)
            if not plan.again:
                # A timer that came early, by this machine's clock, is put back.
                if plan.requeue_at is not None and (wrote or (early and plan.requeue_at == work.due)):
                    self._store_all([replace(work, due=plan.requeue_at)])
                return
            guessing = False  # It may have to see what others did before its writes.
        raise EbbtideError(f"{work.name} kept changing while {work.function} tried {MAX_ATTEMPTS} times")

    def _decide(self, context: Context[RuntimeSettings], work: Marker, cache: Cache, *, guessing: bool) -> Plan:
        key = Key(work.namespace, work.name)
        if isinstance(work, Resume):
            return self._jobs[work.function].step(context, self._applier, key, work.progress)
        context = replace(context, about=[Key(*member.split("/")) for member in work.about])
        reconcile = self._reconcilers[work.function].reconcile
        if not cache or not self._controllers[self._controller_of[work.function]].uses_cache:
            return reconcile(context, key)
        reader = Reader(context.kube, cache, guessing=guessing)
        return _confirmed(reconcile(replace(context, kube=reader), key), reader)

    def _follow(self, markers: Sequence[Marker]) -> None:
        brief = [each for each in markers if self._is_brief(each)]
        self._store_all(each for each in markers if each not in brief)
        for marker in brief:
            reconciler = self._reconcilers[marker.function]
            store = self._cache.get(reconciler.kind) if reconciler.kind else None
            try:
                with _scope(reconciler, marker) as look:
                    awaits_echo = store and store.awaits_echo((marker.namespace, marker.name))
                    self._settle(marker, look, guessing=not awaits_echo)
            except EbbtideError:  # The writes that called for it are made, so no retry of this event would.
                self._store_all([marker])

    def _is_brief(self, marker: Marker) -> bool:
        return isinstance(marker, Wake) and marker.due is None and self._reconcilers[marker.function].is_brief

    def _store_all(self, markers: Iterable[Marker | Resync]) -> None:
        for marker in markers:
            due = None if isinstance(marker, Resync) else marker.due
            delay = max(0, due - time.time()) if due else 0
            hops = _hops.get() + 1 if delay < _CALM_SECONDS else None
            controller, cause = self._controller_for(marker), Cause.BACKGROUND.value if _is_background.get() else None
            self._store(events.extended(marker.event(), concern=controller, hops=hops, cause=cause), delay)
            metrics.MARKERS.labels("stored").inc()

    def _controller_for(self, marker: Marker | Resync) -> str | None:
        """Lets a pump send the marker to the right one of several hosts."""
        if not isinstance(marker, Resync):
            return self._controller_of[marker.function]
        return next(iter(self._controllers)) if len(self._controllers) == 1 else None

    def _lock(self, wake: Wake) -> threading.RLock:
        """Spares the API server writes that would only conflict. Correctness never rests on this lock."""
        with self._locks_lock:
            return self._locks.setdefault(replace(wake, due=None, about=()), threading.RLock())


def _confirmed(plan: Plan, reader: Reader) -> Plan:
    """Raises NeedsLiveReads unless the plan is the one that live reads would have given."""
    if not plan.writes and not plan.events:
        return plan
    guarded = next((write.ref for write in plan.writes[:1] if write.is_conditional), None)
    reader.confirm(plan.rests_on, guarded)

    def refused(write: Write, error: ApiError) -> Plan:
        raise NeedsLiveReads from error  # A fallback may rest on more than the plan did.

    return replace(plan, if_refused=refused) if plan.if_refused else plan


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


def _shown(error: Exception) -> str:
    """The text of a bug of ours may hold anything."""
    return str(error) if isinstance(error, EbbtideError) else "internal error; see the log"


@contextmanager
def _scope(part: Part, work: Marker) -> Iterator[Look]:
    kind = part.kind.name if isinstance(part, Reconciler) and part.kind else ""
    about, timer = (
        "/".join(filter(None, (kind, work.namespace, work.name))),
        metrics.RECONCILE_SECONDS.labels(part.name),
    )
    with logs.scope(function=part.name, object=about), timer.time(), looking(part.name, about) as look:
        try:
            yield look
        except Exception as error:
            look.fail(_shown(error))
            raise
