"""The real forwarder says what a change means. The mirror is its watch."""

from types import SimpleNamespace

from ebbtide.hosts.forwarder import Forwarder
from ebbtide.kube.kinds import NAMESPACE
from ebbtide.kube.objects import label
from ebbtide.runtime.controller import Context
from tests.faults.lab import KINDS
from tests.faults.tasks import NEVER

_LAGS = (2, 100, 300)


class Watches:
    def __init__(self, run, settings, controllers, add, cache=None):
        """With a cache, the watch of each kind may fall behind."""
        self._run = run
        forwarder = Forwarder(Context(None, settings), controllers, None, cache)
        forwarder._queue = SimpleNamespace(add=add)
        self._watchers = {kind: watcher for kind, watcher in forwarder._watchers.items() if kind in (*KINDS, NAMESPACE)}
        for watcher in self._watchers.values():
            watcher._set_watching(True)
            watcher.has_listed = True
        #: By kind: until when its changes are held back, and those changes.
        self._behind = {}

    def notice(self, change):
        watcher, obj = self._watchers.get(change.kind), change.new or change.old
        if not watcher or (watcher.labels and not label(obj, watcher.labels)):
            return
        if watcher.fields not in ("", f"metadata.name={change.name}"):
            return
        may_lag = watcher.store and change.kind not in self._behind
        if may_lag and self._run.injector.at(f"watch {change.kind.name}"):
            self._behind[change.kind] = self._run.tasks.now + self._run.chance.choice(_LAGS), []
        if change.kind in self._behind:
            self._behind[change.kind][1].append(change)
        else:
            self._report(change)

    def is_behind(self, kind):
        return kind in self._behind

    def next_time(self):
        return min((until for until, _ in self._behind.values()), default=NEVER)

    def catch_up(self):
        for kind in [kind for kind, (until, _) in self._behind.items() if until <= self._run.tasks.now]:
            self._run.say(f"the watch of {kind.plural} catches up")
            for change in self._behind.pop(kind)[1]:
                self._report(change)

    def _report(self, change):
        watcher = self._watchers[change.kind]
        watcher._report(change.new) if change.new else watcher._report_gone(change.last)
