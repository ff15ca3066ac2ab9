"""Reads a pass's lists, and what a rule asks about other objects: in bulk to find candidates, afresh to delete."""

import heapq
import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeVar

from ebbtide.controllers.cleanup.objects.cascade import Cascade, Dependent
from ebbtide.controllers.cleanup.objects.observed import Member, Ranking
from ebbtide.controllers.cleanup.objects.scope import Scope
from ebbtide.controllers.cleanup.objects.uses import Uses, is_user
from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.kube import discovery
from ebbtide.kube.client import PAGE_SIZE, Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import EVENT, NAMESPACE, Kind, Ref
from ebbtide.kube.objects import Obj
from ebbtide.resources.cleanup.expressions import EVERYTHING
from ebbtide.resources.kinds import DELETION

T = TypeVar("T")
_FINISHED = ("Succeeded", "Failed")
_FRESH_SECONDS = 1
#: Up to this many objects are read one by one. For `keepLast`, that is done again for every delete.
_FEW = 5
_WHOLE = frozenset({EVERYTHING})
_CASCADE_UNKNOWN = "cannot see what a delete would take with it"


def read_page(kube: Kube, scope: Scope, token: str, *, cached: bool = False) -> tuple[list[ObjectView], str]:
    """The objects, and the token of the next page."""
    page = kube.page(
        scope.kind,
        scope.namespace,
        labels=scope.labels,
        fields=scope.fields,
        token=token,
        limit=scope.page_size or PAGE_SIZE,
        metadata_only=scope.needs_only_metadata,
        cached=cached,
    )
    return list(_views(scope.kind, page["items"] or ())), page["metadata"].get("continue", "")


def _views(kind: Kind, items: Iterable[Obj]) -> Iterator[ObjectView]:
    for item in items:
        # Lists leave these out, or give those of their own form.
        item["apiVersion"], item["kind"] = kind.api_version, kind.name
        yield ObjectView(item, kind)


def _read_all(kube: Kube, scope: Scope) -> Iterator[ObjectView]:
    """From one snapshot. A token that expires on the way is an error, as a gap would look like absence."""
    objects, token = read_page(kube, scope, "")
    yield from objects
    while token:
        objects, token = read_page(kube, scope, token)
        yield from objects


def read_whole(kube: Kube, wanted: Iterable[ObjectView | Dependent]) -> Iterator[ObjectView]:
    """Those that still exist. It lists them, as cleanup may list every kind but need not have `get`."""
    groups: dict[tuple[Kind, str], dict[str, str]] = {}
    for each in wanted:
        groups.setdefault((each.kind, each.namespace), {})[each.uid] = each.name
    for (kind, namespace), names in groups.items():
        few = [re.sub(r"[\\,=]", r"\\\g<0>", name) for name in names.values()] if len(names) <= _FEW else []
        for fields in [f"metadata.name={name}" for name in few] or [""]:
            found = _read_all(kube, Scope(kind, namespace, fields=fields, reads=_WHOLE))
            yield from (each for each in found if each.uid in names)


class CachedLookups:
    """Finds the candidates. Lists come namespace by namespace, so only what was read for the present one is held."""

    def __init__(self, kube: Kube, kinds_from: "CachedLookups | None" = None) -> None:
        self._kube, self._kinds_from = kube, kinds_from or self
        self._held: dict[str, tuple[str, Any]] = {}
        self._cascade_good_until = 0.0

    def owner_lives(self, kind: Kind, namespace: str, name: str, *, or_finished: bool) -> bool:
        where = namespace if kind.namespaced else ""

        def read() -> set[str]:
            unfinished = ",".join(f"status.phase!={phase}" for phase in _FINISHED) if or_finished else ""
            return {owner.name for owner in _read_all(self._kube, Scope(kind, where, fields=unfinished))}

        return name in self._cached("owners", where, read)

    def newest(self, ranking: Ranking, namespace: str, group: str) -> list[Member]:
        return self._cached("newest", namespace, lambda: _read_newest(self._kube, ranking, namespace)).get(group, [])

    def uses(self, namespace: str) -> Uses:
        def read() -> Uses:
            scopes = [Scope(kind, namespace, reads=_WHOLE) for kind in self._kinds() if is_user(kind)]
            return Uses.of(user for scope in scopes for user in _read_all(self._kube, scope))

        return self._cached("uses", namespace, read)

    def namespaces_with(self, labels: str) -> set[str]:
        scope = Scope(NAMESPACE, labels=labels)
        return self._cached(f"namespaces {labels}", "", lambda: {each.name for each in _read_all(self._kube, scope)})

    def cascade(self, namespace: str, *, fresh: bool = False) -> Cascade:
        """A fresh one that was slow to read serves for as long again, or each delete would need its own."""

        def read() -> Cascade:
            kinds, began = self._kinds(), time.monotonic()
            found = _read_cascade(self._kube, kinds, namespace)
            now = time.monotonic()
            self._cascade_good_until = now + max(_FRESH_SECONDS, now - began)
            return found

        if fresh and time.monotonic() >= self._cascade_good_until:
            self._held.pop("cascade", None)
        return self._cached("cascade", namespace, read)

    def deletable_kinds(self, on_failure: Callable[[str], None]) -> list[Kind]:
        return self._cached(
            "kinds", "", lambda: discovery.deletable_kinds(self._kube, lambda each: on_failure(str(each)))
        )

    def _kinds(self) -> list[Kind]:
        return self._kinds_from._cached("dependent kinds", "", lambda: _dependent_kinds(self._kube))

    def _cached(self, topic: str, namespace: str, read: Callable[[], T]) -> T:
        if (held := self._held.get(topic)) is None or held[0] != namespace:
            try:
                held = self._held[topic] = namespace, read()
            except ApiError as error:
                if error.code != 403:
                    raise
                held = self._held[topic] = namespace, error  # So that it is not asked again for each object.
        if isinstance(held[1], ApiError):
            raise ApiError(403, str(held[1]))
        found: T = held[1]
        return found


class FreshLookups:
    """Confirms a candidate. An owner, or a few newer objects, are read anew each time. The rest lasts a second."""

    def __init__(self, kube: Kube, earlier: CachedLookups) -> None:
        self._kube, self._earlier = kube, earlier
        self._recent, self._get_once = CachedLookups(kube, earlier), cache(partial(_get, kube))
        self._good_until = time.monotonic() + _FRESH_SECONDS

    def renewed(self) -> "FreshLookups":
        return self if time.monotonic() < self._good_until else FreshLookups(self._kube, self._earlier)

    def owner_lives(self, kind: Kind, namespace: str, name: str, *, or_finished: bool) -> bool:
        owner = _get(self._kube, kind.ref(namespace, name))
        return owner is not None and not (or_finished and owner.phase in _FINISHED)

    def newest(self, ranking: Ranking, namespace: str, group: str) -> list[Member]:
        get = partial(_get, self._kube) if ranking.count <= _FEW else self._get_once

        def remains(member: Member) -> bool:
            obj = get(ranking.scope.kind.ref(namespace, member.name))
            return obj is not None and Member.of(obj) == member and ranking.group_of(obj) == group

        return list(filter(remains, self._earlier.newest(ranking, namespace, group)))

    def uses(self, namespace: str) -> Uses:
        return self._recent.uses(namespace)

    def namespaces_with(self, labels: str) -> set[str]:
        return self._recent.namespaces_with(labels)


def _get(kube: Kube, ref: Ref) -> ObjectView | None:
    found = kube.get(ref)
    return None if found is None else ObjectView(found, ref.kind)


def _read_newest(kube: Kube, ranking: Ranking, namespace: str) -> dict[str, list[Member]]:
    groups: dict[str, list[Member]] = {}
    for obj in _read_all(kube, replace(ranking.scope, namespace=namespace)):
        if (group := ranking.group_of(obj)) is not None:
            members = groups.setdefault(group, [])
            push = heapq.heappush if len(members) < ranking.count else heapq.heappushpop
            push(members, Member.of(obj))
    return groups


def _dependent_kinds(kube: Kube) -> list[Kind]:
    """Any kind can have an owner. But Events and Deletions expire by themselves, and the metrics APIs store nothing."""

    def unless_metrics(failure: discovery.Unavailable) -> None:
        if not failure.api_version.partition("/")[0].endswith("metrics.k8s.io"):
            raise ApiError(503, f"{_CASCADE_UNKNOWN}: {failure}")

    return [
        kind for kind in discovery.deletable_kinds(kube, unless_metrics) if kind.name != EVENT.name and kind != DELETION
    ]


def _read_cascade(kube: Kube, kinds: Iterable[Kind], namespace: str) -> Cascade:
    """An object in a namespace owns only what is in the same. With no namespace, this reads the whole cluster."""
    scopes = [Scope(kind, namespace) for kind in kinds if kind.namespaced or not namespace]
    try:
        return Cascade.of(
            (obj for scope in scopes for obj in _read_all(kube, scope)), time.time(), is_whole_cluster=not namespace
        )
    except ApiError as error:
        raise ApiError(error.code, f"{_CASCADE_UNKNOWN}: {error}", retry_after=error.retry_after) from error
