"""Objects as watches last showed them. Each kind lags by its own amount, so see `reader.py` before you use it."""

import json
import threading
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ebbtide.common.nesting import read_stored
from ebbtide.kube.kinds import Kind, Ref
from ebbtide.kube.objects import Obj
from ebbtide.kube.watcher import Key, key_of

#: Only labels with this in their key are indexed, and so only those can be listed by.
_INDEXED = "ebbtide.dev/"


class _Entry(NamedTuple):
    version: int
    #: As dictionaries, it would take ten times the memory, and its readers would share it.
    packed: bytes
    labels: tuple[tuple[str, str], ...]


class Store:
    """The objects of one kind that one watch covers."""

    def __init__(self, namespace: str = "", label: str = "", name: str = "") -> None:
        """With a `label`, an object that lacks it looks absent."""
        self._namespace, self._label, self._name = namespace, label, name
        self._lock = threading.Lock()
        self.clear()

    def clear(self) -> None:
        with self._lock:
            #: False until the list is in, and while the watch is broken.
            self.is_whole, self._watched_to = False, 0
            self._entries: dict[Key, _Entry] = {}
            self._index: defaultdict[str, defaultdict[str, set[Key]]] = defaultdict(lambda: defaultdict(set))

    def take(self, obj: Obj, *, gone: bool = False) -> None:
        """From the list or the watch. One of our own writes may be ahead of it."""
        with self._lock:
            key, version = key_of(obj), _version(obj)
            self._watched_to = max(self._watched_to, version)
            known = self._entries[key].version if key in self._entries else 0
            if version > known or (gone and version == known):
                self._set(key, None if gone else obj)

    def listed_at(self, version: str) -> None:
        with self._lock:
            self._watched_to = max(self._watched_to, int(version))

    def awaits_echo(self, key: Key) -> bool:
        """Whether the watch has yet to reach our own write of this object, and so may lack what came before that."""
        return (entry := self._entries.get(key)) is not None and entry.version > self._watched_to

    def keep(self, written: Obj) -> None:
        """The answer to one of our writes. If the watch is already past it, the object may be gone by now."""
        key, version = key_of(written), _version(written)
        if self.covers(*key) and (not self._label or self._label in written["metadata"].get("labels", ())):
            with self._lock:
                if version > max(self._watched_to, self._entries[key].version if key in self._entries else 0):
                    self._set(key, written)

    def covers(self, namespace: str, name: str) -> bool:
        return self.is_whole and self._namespace in ("", namespace) and self._name in ("", name)

    def get(self, key: Key) -> Obj | None:
        return _unpack(entry) if (entry := self._entries.get(key)) else None

    def items(self, namespace: str, labels: str) -> Iterator[Obj] | None:
        """None for a list that it cannot answer. It knows the selectors `KEY` and `KEY=VALUE`."""
        label, _, value = labels.partition("=")
        is_indexed = _INDEXED in label and not set(label + value) & set(",!(= ")
        if self._label or (labels and not is_indexed):
            return None
        with self._lock:
            if not self.covers(namespace, ""):
                return None
            by_value: dict[str, set[Key]] = self._index.get(label) or {}
            groups = [self._entries] if not labels else [by_value.get(value, ())] if value else by_value.values()
            found = [
                self._entries[key] for key in sorted(k for each in groups for k in each if namespace in ("", k[0]))
            ]
        return map(_unpack, found)

    def label_values(self, namespace: str, label: str) -> dict[Key, str] | None:
        """From the index alone, which is a hundred times as fast as `items`."""
        with self._lock:
            if self._label or _INDEXED not in label or not self.covers(namespace, ""):
                return None
            by_value: dict[str, set[Key]] = self._index.get(label) or {}
            return {key: value for value, keys in by_value.items() for key in keys if namespace in ("", key[0])}

    def _set(self, key: Key, obj: Obj | None) -> None:
        for label, value in self._entries[key].labels if key in self._entries else ():
            (keys := self._index[label][value]).discard(key)
            if not keys:
                del self._index[label][value]
            if not self._index[label]:
                del self._index[label]
        if obj is None:
            self._entries.pop(key, None)
            return
        metadata = {name: value for name, value in obj["metadata"].items() if name != "managedFields"}
        text = json.dumps(obj | {"metadata": metadata}, separators=(",", ":"), check_circular=False)
        labels = tuple(each for each in (metadata.get("labels") or {}).items() if _INDEXED in each[0])
        self._entries[key] = _Entry(_version(obj), zlib.compress(text.encode(), 1), labels)
        for label, value in labels:
            self._index[label][value].add(key)


class Cache(dict[Kind, Store]):
    def covering(self, ref: Ref) -> Store | None:
        store = self.get(ref.kind)
        return store if store and store.covers(ref.namespace, ref.name) else None

    def keep(self, kind: Kind, answer: Obj) -> None:
        if kind in self and answer.get("kind") == kind.name:
            self[kind].keep(answer)


def _version(obj: Obj) -> int:
    """Those of one kind can be compared as numbers."""
    return int(obj["metadata"]["resourceVersion"])


def _unpack(entry: _Entry) -> Obj:
    found: Obj = read_stored(zlib.decompress(entry.packed))
    return found
