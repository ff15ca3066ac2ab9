"""The one way from an event to the functions. Every host calls it."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import replace
from weakref import WeakValueDictionary

from ebbtide.api.errors import BadInput, EbbtideError
from ebbtide.api.kinds import Kind, Ref, is_name
from ebbtide.runtime import events, hints, logs, metrics, sweep
from ebbtide.runtime.act import Actor, Stale
from ebbtide.runtime.events import CloudEvent
from ebbtide.runtime.function import Context, Function, watches_by_kind
from ebbtide.runtime.hints import Changed, Hint, Resume, Sweep, Wake

MAX_PASSES = 6
# A loop with such a pause in it cannot run away, so the count of hops starts again there.
_CALM_SECONDS = 60
_hops = ContextVar("hops", default=0)

#: Returns once the event is handled. `BadInput` means never send it again; any other error means retry.
Sink = Callable[[CloudEvent], None]


class Dispatcher:
    def __init__(
        self,
        context: Context,
        functions: Sequence[Function],
        store: Callable[[CloudEvent, float], None],
        actor: Actor | None = None,
    ) -> None:
        """`store` keeps a marker and delivers it after a delay."""
        self._context, self._store, self._actor = context, store, actor or Actor(context.kube)
        self._functions = {function.name: function for function in functions}
        self._concerns = {function.concern for function in functions}
        self._watches = watches_by_kind(functions)
        self._kinds = {(kind.group, kind.name): kind for kind in self._watches}
        self._turns: WeakValueDictionary[Ref, threading.RLock] = WeakValueDictionary()
        self._turns_lock = threading.Lock()

    def check(self, event: CloudEvent) -> Hint | None:
        """What the event means, or None if it is not for us. It makes no request."""
        hint = hints.read(event)
        if isinstance(hint, Changed) and self._child(hint) is None:
            return None
        if isinstance(hint, Wake | Resume) and self._is_for_no_namespace(hint):
            return hint
        only = self._context.settings.watch_namespace
        return None if only and hint and not isinstance(hint, Sweep) and hint.namespace != only else hint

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
            raise BadInput("the chain of markers is longer than --max-hops; the next sweep finds any work that is left")
        _hops.set(int(hops))
        if isinstance(hint, Sweep) and event.get_extension("concern") in (None, *self._concerns):
            self._mark(sweep.step(self._context, list(self._functions.values()), hint))
        elif isinstance(hint, Changed):
            self._run_all(list(self._owners(hint)))
        elif isinstance(hint, Wake) and (function := self._functions.get(hint.function)):
            self._run_all([(function, _named(function.kind, hint))], hint.due)
        elif isinstance(hint, Resume) and (function := self._functions.get(hint.function)) and function.resume:
            ref = _named(function.kind, hint)
            with logs.scope(function=function.name, object=ref), metrics.RECONCILE_SECONDS.labels(function.name).time():
                plan = function.resume(self._context, self._actor, ref, hint.progress)
                self._mark(self._actor.carry_out(plan).wakes)
        elif event.get_type().startswith(hints.OUR_PREFIX) and event.get_type() != hints.CHANGED:
            raise EbbtideError(f"this {event.get_type()} event is for another concern or namespace, or a newer release")
        return hint is not None

    def _is_for_no_namespace(self, marker: Wake | Resume) -> bool:
        function = self._functions.get(marker.function)
        return function is not None and not _named(function.kind, marker).namespace

    def _child(self, changed: Changed) -> Ref | None:
        kind = self._kinds.get((changed.api_version.rpartition("/")[0], changed.kind))
        return _named(kind, changed) if kind else None

    def _owners(self, changed: Changed) -> Iterator[tuple[Function, Ref]]:
        if (ref := self._child(changed)) is None:
            return
        interests = [
            (function, watch) for function, watch in self._watches[ref.kind] if function.name not in changed.spares
        ]
        child = self._context.kube.get(ref) if any(watch.reads for _, watch in interests) else None
        for function, watch in interests:
            if (name := watch.owner(ref.name, child)) and is_name(name):
                yield function, function.kind.ref(ref.namespace, name)

    def _run_all(self, jobs: list[tuple[Function, Ref]], fired: float | None = None) -> None:
        """One function's failure does not keep the others from their work."""
        failure = None
        for function, ref in jobs:
            with logs.scope(function=function.name, object=ref), metrics.RECONCILE_SECONDS.labels(function.name).time():
                try:
                    with self._turn(ref):
                        self._run(function, ref, fired)
                except Exception as error:
                    metrics.RECONCILES.labels(function.name, "failed").inc()
                    logs.failure("reconcile failed", error)
                    failure = error
        if isinstance(failure, BadInput):  # The event was fine, so it must not be dropped as if it were not.
            raise EbbtideError(str(failure)) from failure
        if failure:
            raise failure

    def _run(self, function: Function, ref: Ref, fired: float | None) -> None:
        context, wrote, early = self._context, False, fired is not None and fired > time.time()
        for _ in range(MAX_PASSES):
            try:
                plan = self._actor.carry_out(function.reconcile(context, ref))
            except Stale:
                metrics.RECONCILES.labels(function.name, "stale").inc()
                context = replace(context, conflicted=True)
                continue
            metrics.RECONCILES.labels(function.name, "changed" if plan.writes else "settled").inc()
            logs.debug("reconciled", writes=len(plan.writes))
            wrote = wrote or bool(plan.writes)
            self._mark(plan.wakes)
            if not plan.again:
                # A timer that came early, by this machine's clock, is put back.
                if plan.wake_at is not None and (wrote or (early and plan.wake_at == fired)):
                    self._mark([Wake(function.name, ref.namespace, ref.name, plan.wake_at)])
                return
        raise EbbtideError(f"{ref} kept changing for {MAX_PASSES} passes")

    def _mark(self, markers: Iterable[Wake | Resume | Sweep]) -> None:
        for marker in markers:
            due = None if isinstance(marker, Sweep) else marker.due
            delay = max(0, due - time.time()) if due else 0
            hops = _hops.get() + 1 if delay < _CALM_SECONDS else None
            self._store(events.extended(marker.event(), concern=self._concern_for(marker), hops=hops), delay)
            metrics.MARKERS.labels("stored").inc()

    def _concern_for(self, marker: Wake | Resume | Sweep) -> str | None:
        """Lets a pump send the marker to the right one of several hosts."""
        if not isinstance(marker, Sweep):
            return self._functions[marker.function].concern
        return next(iter(self._concerns)) if len(self._concerns) == 1 else None

    def _turn(self, ref: Ref) -> threading.RLock:
        """Spares the API server writes that would only conflict. Correctness never rests on this lock."""
        with self._turns_lock:
            return self._turns.setdefault(ref, threading.RLock())


def _named(kind: Kind, hint: Changed | Wake | Resume) -> Ref:
    if kind.namespaced and not hint.namespace:
        raise BadInput(f"the event names no namespace for the {kind.name}")
    return kind.ref(hint.namespace, hint.name)
