"""Every version of every object, from watches that pass no proxy."""

import re
import threading
from functools import partial
from typing import NamedTuple

from ebbtide.kube import conditions
from ebbtide.kube.kinds import POD, STATEFUL_SET, Kind, api_path
from ebbtide.kube.objects import dig, finalizers, is_deleting, is_observed, label
from ebbtide.kube.watcher import Watcher, key_of
from tests.support.waiting import TIMEOUT

PREFIX = "run-"
_PATH = re.compile(r"/(?:api/v1|apis/[^/]+/[^/]+)(?:/namespaces/([^/]+)(?=/))?/([^/]+)(?:/([^/]+))?(?:/([^/]+))?")


class Change(NamedTuple):
    kind: Kind
    name: str
    old: dict | None
    new: dict | None
    #: Of one that has gone, as the watch showed it last.
    last: dict | None = None


def parse_path(path):
    """The namespace, plural, name and subresource."""
    return match.groups("") if (match := _PATH.fullmatch(path)) else ("", "discovery", "", "")


def version(obj):
    return int(dig(obj, "metadata", "resourceVersion") or 0)


class Mirror:
    """Shows one namespace, and the cluster-scoped objects that are named after it."""

    def __init__(self, kube, kinds):
        self._kinds, self._kube = kinds, kube
        self._changed = threading.Condition()
        self.controllers_lag = False
        self.turn_to(PREFIX)

    def turn_to(self, namespace):
        with self._changed:
            self.namespace, self._news, self._versions = namespace, [], {}
            self._objects = {kind: {} for kind in self._kinds}

    def start(self, stop):
        for kind in self._kinds:
            watcher = Watcher(self._kube, kind, partial(self._note, kind), seconds=3600)
            watcher._report_gone = partial(self._note_gone, watcher)
            threading.Thread(target=watcher.run, args=(stop,), daemon=True).start()

    def get(self, kind, name):
        return self._objects[kind].get(name)

    def all(self, kind):
        """The oldest first."""
        return list(self._objects[kind].values())

    def everything(self):
        return [(kind, obj) for kind in self._objects for obj in self.all(kind)]

    def catch_up(self, method, path, answer):
        """Waits for a write to show, and for Kubernetes' controllers to be done with it. Returns what has changed."""
        _, plural, name, part = parse_path(path)
        kind = next((k for k in self._kinds if k.plural == plural and path.startswith(api_path(k.api_version))), None)
        name = name or dig(answer, "metadata", "name")

        def shows():
            found = self.get(kind, name)
            if _is_vanishing(answer):
                return dig(found, "metadata", "uid") != answer["metadata"]["uid"]
            if part == "binding":
                return dig(found, "spec", "nodeName")
            if answer["kind"] == "Status":
                return found is None or is_deleting(found) or dig(answer, "details", "uid") not in (None, _uid(found))
            return self._versions.get((kind, name), 0) >= version(answer) or (method == "DELETE" and found is None)

        return self.settle(shows, kind) if kind else []

    def settle(self, shows=lambda: True, kind=None):
        with self._changed:
            if not self._changed.wait_for(lambda: shows() and self._controllers_rest(), 2 * TIMEOUT):
                raise TimeoutError(f"Kubernetes did not settle in {self.namespace}")
            news, self._news = self._news, []
        return sorted(news, key=lambda change: (change.kind != kind, change.kind.name))

    def _note_gone(self, watcher, last):
        watcher._known.pop(key_of(last), None)
        self._note(watcher.kind, key_of(last), None, last)

    def _note(self, kind, key, obj, last=None):
        obj = obj and kind.new(obj["metadata"]) | obj  # The items of a list may not say their kind.
        with self._changed:
            if (key[0] or key[1]) == self.namespace:
                objects, name = self._objects[kind], key[1]
                self._news.append(Change(kind, name, objects.get(name), obj, last or objects.get(name)))
                if obj is None:
                    objects.pop(name, None)
                else:
                    objects[name], self._versions[kind, name] = obj, version(obj)
                self._changed.notify_all()

    def _controllers_rest(self):
        objects = [obj for _, obj in self.everything()]
        owners = {
            owner["uid"]
            for obj in objects
            if not is_deleting(obj)
            for owner in obj["metadata"].get("ownerReferences", ())
        }
        if any(map(_is_vanishing, objects)):
            return False
        if self.controllers_lag:
            return True
        return owners <= set(map(_uid, objects)) and all(map(self._is_rolled_out, self.all(STATEFUL_SET)))

    def _is_rolled_out(self, stateful_set):
        pod, status = self.get(POD, f"{stateful_set['metadata']['name']}-0"), stateful_set["status"]
        if pod is None or not is_observed(stateful_set):
            return False
        is_current = label(pod, "controller-revision-hash") == status.get("currentRevision") == status["updateRevision"]
        is_counted = (status["replicas"], status["availableReplicas"]) == (1, conditions.holds(pod, "Ready"))
        return is_deleting(pod) or (is_current and is_counted)


def _is_vanishing(obj):
    return is_deleting(obj) and not finalizers(obj) and not obj["metadata"].get("deletionGracePeriodSeconds")


def _uid(obj):
    return obj["metadata"]["uid"]
