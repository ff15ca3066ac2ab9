"""Counts, for the metrics, the objects of one kind for which some conditions hold. It costs no request."""

from collections.abc import Iterable

from ebbtide.kube.kinds import Kind
from ebbtide.kube.view import View
from ebbtide.kube.watcher import Key
from ebbtide.runtime import metrics


class Census:
    def __init__(self, kind: Kind, conditions: Iterable[str]) -> None:
        self._holding: dict[str, set[Key]] = {each: set() for each in conditions}
        for condition, keys in self._holding.items():
            metrics.OBJECTS.labels(kind.name, condition).set_function(keys.__len__)

    def count(self, key: Key, found: View | None) -> None:
        for condition, keys in self._holding.items():
            if found and found.holds(condition):
                keys.add(key)
            else:
                keys.discard(key)
