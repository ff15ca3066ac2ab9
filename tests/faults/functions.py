"""The functions as they are deployed: replicas behind a forwarder, a pump on a real queue, and the resync."""

import json
from functools import partial
from pathlib import Path

from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.controllers.cleanup import job as cleanup_job
from ebbtide.controllers.registry import chosen_for_events
from ebbtide.controllers.stack import wakes
from ebbtide.hosts.pump import Pump
from ebbtide.kube import kubeconfig
from ebbtide.kube.cache import Cache
from ebbtide.runtime import events
from ebbtide.runtime.controller import Context
from ebbtide.runtime.dispatch import Dispatcher
from ebbtide.runtime.hints import Cause, Resync
from ebbtide.runtime.queues.sql import SqlQueue
from ebbtide.runtime.queues.sqlite import Sqlite
from tests.faults.rules import Violation
from tests.faults.tasks import NEVER
from tests.faults.watches import Watches

_LATE = (2, 7, 45, 150)
_RESEND_AFTER = 1


class Functions:
    def __init__(self, run, settings):
        self._run, self._tasks, self._injector, self.settings = run, run.tasks, run.injector, settings
        self._functions = chosen_for_events(settings)
        self.queue = SqlQueue(Sqlite(Path(":memory:")))
        #: Events that are yet to be sent, each with its time.
        self._unsent = []
        self._resyncs, self._receiving, self._cache = 0, False, Cache()
        self.invocations = 0
        #: Replicas, by whether they have the cache.
        self._idle = {True: [], False: []}
        self.start_forwarder()

    def start_forwarder(self):
        """While a watch that fills the cache is behind, that of another process sends the events on time."""
        watches = partial(Watches, self._run, self.settings, self._functions)
        self._watches = watches(self._add, self._cache if self._run.schedule.cached else None)
        self._others = watches(lambda wake, background: self._on_time.append(wake))

    def notice(self, change):
        self._on_time = []
        self._watches.notice(change)
        self._others.notice(change)
        for wake in self._on_time if self._watches.is_behind(change.kind) else ():
            self._add(wake, background=False)

    def _add(self, wake, background):
        now = self._tasks.now
        if not any(at <= now and other == wake for at, other in self._unsent):
            self._unsent += [(now + delay, wake) for delay in self._copies(self._injector.at(f"event {wake.function}"))]

    def lose_everything(self):
        self._unsent.clear()
        self.queue.purge()

    def offers(self):
        """What a replica could start on now."""
        now = self._tasks.now
        self._watches.catch_up()
        starts = [partial(self._start_event, each) for each in self._unsent if each[0] <= now]
        starts += [self._start_marker] * (self._next_marker() <= now and not self._receiving)
        return starts + [self._start_resync] * (self._resync_at <= now)

    def next_time(self):
        return min(self._resync_at, self._next_marker(), self._watches.next_time(), *(at for at, _ in self._unsent))

    def has_unsent(self):
        """A late marker for the slot table still has a write to make, which the end state does not show."""
        late = (json.loads(entry.body)["data"] for entry in self.queue.entries())
        return bool(self._unsent) or self._watches.next_time() < NEVER or wakes.SLOT_TABLE.data() in late

    @property
    def _resync_at(self):
        return self._run.began + (self._resyncs + 1) * self.settings.sweep_interval

    def _next_marker(self):
        return next((entry.visible_at for entry in self.queue.entries()), self._resync_at + 1)

    def _copies(self, action):
        """The delay of each."""
        if action == "double":
            return [0, self._run.chance.choice((0, *_LATE))]
        return [] if action == "drop" else [self._run.chance.choice(_LATE) if action == "delay" else 0]

    def _start_event(self, unsent):
        def send():
            handled = False
            try:
                self._invoke(events.extended(wake.event(), cause=Cause.CHANGE.value))
                handled = True
            except BadInput:
                handled = True
            except EbbtideError:
                pass
            finally:
                self._unsent += [] if handled else [(self._tasks.now + _RESEND_AFTER, wake)]

        self._unsent.remove(unsent)
        wake = unsent[1]
        return self._tasks.spawn("event", send)

    def _start_resync(self):
        def resync():
            try:
                self._invoke(Resync().event())
            except EbbtideError:
                return

        self._resyncs += 1
        return self._tasks.spawn("resync", resync)

    def _start_marker(self):
        def pump():
            try:
                entries = queue.receive(1, self.settings.visibility_timeout)
            except EbbtideError:
                return
            finally:
                self._receiving = False
            for entry in entries:
                Pump(queue, self._invoke, self.settings).deliver(entry)

        queue, self._receiving = _Exposed(self.queue, self._injector), True
        return self._tasks.spawn("marker", pump)

    def _invoke(self, event):
        """A replica that crashes is never used again."""
        self.invocations += 1
        self._run.say(f"{event.get_type().split('.')[-2]} {event.get_subject()}")
        # The writes of a replica without the cache reach that only through a watch.
        schedule = self._run.schedule
        has_cache = schedule.cached and (schedule.replicas == 1 or self._run.chance.random() < 2 / 3)
        idle = self._idle[has_cache]
        dispatcher = idle.pop(0) if idle else self._new_replica(self._cache if has_cache else None)
        try:
            dispatcher(event)
        except EbbtideError as error:
            self._run.say(f"   failed: {error}")
            raise
        except Exception as error:
            self._run.failures.append(
                Violation("no exception is unexpected", repr(error)).with_traceback(error.__traceback__)
            )
            raise EbbtideError(repr(error)) from error
        finally:
            cleanup_job._warm.clear() if self._tasks.current.dead else idle.append(dispatcher)
            self._tasks.die_if_dead()

    def _new_replica(self, cache):
        context = Context(kubeconfig.connect(self.settings, self._run.lab.connection), self.settings)
        return Dispatcher(context, self._functions, self._store, cache=cache)

    def _store(self, marker, delay):
        def put():
            action = self._injector.at(f"marker {marker.get_subject().partition('/')[0]}")
            for copy, late in enumerate(self._copies(action)):
                # Under the same id, this queue would merge the two.
                self.queue.put(events.extended(marker, id=marker.get_id() + "'" * copy), delay + late)

        self._injector.around("put", put)
        self._run.say(f"   marker {json.dumps(marker.get_data())[:160]} in {delay:.0f} s")


class _Exposed:
    """A queue whose every operation is a point."""

    def __init__(self, queue, injector):
        self._queue, self._injector = queue, injector

    def __getattr__(self, operation):
        return lambda *args: self._injector.around(operation, partial(getattr(self._queue, operation), *args))
