"""Reading from the cache without ever writing on a stale read.

A decision on cached reads is a guess. If it writes nothing, that is the end of it: whatever the cache lacks is an event
that is yet to come. Otherwise `confirm` asks whether each object is still at the version that was read. If so, it was
at that version during the decision too, which is therefore the one that live reads would have given.
"""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from ebbtide.kube.cache import Cache
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import Kind, Ref
from ebbtide.kube.objects import Obj


class NeedsLiveReads(Exception):
    """The decision must be made again, without the cache."""


class _List(NamedTuple):
    kind: Kind
    namespace: str
    labels: str


class _Read(NamedTuple):
    what: Ref | _List
    #: None if there is no such object. Of a list, those of all its items.
    version: str | frozenset[str] | None


class _Reads(Kube):
    """What the cache cannot answer goes to the API server."""

    def __init__(self, live: Kube, cache: Cache) -> None:
        vars(self).update(vars(live), _live=live)
        self._cache = cache
        self._reads: dict[_Read, None] = {}
        #: The version of each item of a list.
        self._listed: dict[tuple[str, str, Kind], str] = {}

    def get(self, ref: Ref) -> Obj | None:
        if (store := self._cache.covering(ref)) is None:
            return super().get(ref)
        found = store.get((ref.namespace, ref.name))
        self._reads[_Read(ref, found["metadata"]["resourceVersion"] if found else None)] = None
        return found

    def items(self, kind: Kind, namespace: str = "", **options: Any) -> Iterator[Obj]:
        labels, versions = options.get("labels", ""), set()
        found = self._cache[kind].items(namespace, labels) if kind in self._cache and "fields" not in options else None
        if found is None:
            yield from super().items(kind, namespace, **options)
            return
        try:
            for item in found:
                versions.add(version := item["metadata"]["resourceVersion"])
                self._listed[item["metadata"].get("namespace", ""), item["metadata"]["name"], kind] = version
                yield item
        finally:
            self._reads[_Read(_List(kind, namespace, labels), frozenset(versions))] = None


class _LooseReads(_Reads):
    def label_values(self, kind: Kind, namespace: str, label: str) -> dict[tuple[str, str], str]:
        found = self._cache[kind].label_values(namespace, label) if kind in self._cache else None
        return super().label_values(kind, namespace, label) if found is None else found


class Reader(_Reads):
    """For one decision. With `guessing` off, only what is read through `cached` comes from the cache."""

    def __init__(self, live: Kube, cache: Cache, *, guessing: bool) -> None:
        super().__init__(live, cache if guessing else Cache())
        self._cached = _LooseReads(live, cache)

    @property
    def cached(self) -> Kube:
        return self._cached

    def confirm(self, also: Collection[Ref] = (), guarded: Ref | None = None) -> None:
        """Raises NeedsLiveReads. `also` is what was read through `cached`, and must hold all the same.

        `guarded` is the object of the first write, if the API server checks its version with that write.
        """
        reads = self._reads | {read: None for read in self._cached._reads if read.what in also}
        for ref in also:
            if listed := self._cached._listed.get((ref.namespace, ref.name, ref.kind)):
                reads[_Read(ref, listed)] = None
        was_read_once = sum(read.what == guarded for read in reads) == 1
        for what, version in reads:
            if not (what == guarded and was_read_once) and self._present_version(what) != version:
                raise NeedsLiveReads

    def _present_version(self, what: Ref | _List) -> str | frozenset[str] | None:
        if isinstance(what, Ref):
            return self.live.version_of(what)
        listed = self.live.items(what.kind, what.namespace, labels=what.labels, metadata_only=True)
        return frozenset(item["metadata"]["resourceVersion"] for item in listed)
