"""What a verdict needs to know about other objects: in bulk to find candidates, and afresh before a delete."""

import heapq
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple, TypeVar

from ebbtide.controllers.cleanup.cascade import Cascade, dependent_kinds, read_cascade
from ebbtide.controllers.cleanup.claims import Claims, read_claims
from ebbtide.controllers.cleanup.scope import Scope
from ebbtide.kube import discovery
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj, dig

T = TypeVar("T")
_FINISHED = ("Succeeded", "Failed")
_FRESH_SECONDS = 1
_FEW = 5


class Member(NamedTuple):
    """Sorts from old to new. Creation times are whole seconds, so the name settles a tie."""

    created: str
    name: str
    uid: str

    @classmethod
    def of(cls, obj: Obj) -> "Member":
        return cls(*(obj["metadata"][key] for key in ("creationTimestamp", "name", "uid")))


@dataclass(frozen=True)
class Ranking:
    scope: Scope
    count: int
    #: None for an object that takes no part.
    group_of: Callable[[Obj], str | None]


class Facts:
    """Lists come namespace by namespace, so only what was read for the present one is held."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._held: dict[str, tuple[str, Any]] = {}
        self._cascade_good_until = 0.0

    def owner_lives(self, kind: Kind, namespace: str, name: str, *, or_finished: bool) -> bool:
        def read() -> set[str]:
            unfinished = ",".join(f"status.phase!={phase}" for phase in _FINISHED) if or_finished else ""
            return {owner["metadata"]["name"] for owner in Scope(kind, where, fields=unfinished).items(self._kube)}

        where = namespace if kind.namespaced else ""
        return name in self._recall("owners", where, read)

    def newest(self, ranking: Ranking, namespace: str, group: str) -> list[Member]:
        def read() -> dict[str, list[Member]]:
            groups: dict[str, list[Member]] = {}
            for obj in replace(ranking.scope, namespace=namespace).items(self._kube):
                if (found := ranking.group_of(obj)) is not None:
                    members = groups.setdefault(found, [])
                    (heapq.heappush if len(members) < ranking.count else heapq.heappushpop)(members, Member.of(obj))
            return groups

        return self._recall("newest", namespace, read).get(group, [])

    def claims(self, namespace: str) -> Claims:
        return self._recall("claims", namespace, lambda: read_claims(self._kube, namespace))

    def cascade(self, namespace: str, *, fresh: bool = False) -> Cascade:
        """A fresh one that was slow to read serves for as long again, or each delete would need its own."""

        def read() -> Cascade:
            kinds, began = self._recall("dependent kinds", "", lambda: dependent_kinds(self._kube)), time.monotonic()
            found, now = read_cascade(self._kube, kinds, namespace), time.monotonic()
            self._cascade_good_until = now + max(_FRESH_SECONDS, now - began)
            return found

        if fresh and time.monotonic() >= self._cascade_good_until:
            self._held.pop("cascade", None)
        return self._recall("cascade", namespace, read)

    def deletable_kinds(self, on_failure: Callable[[str], None]) -> list[Kind]:
        return self._recall("kinds", "", lambda: discovery.deletable_kinds(self._kube, on_failure))

    def _recall(self, topic: str, namespace: str, read: Callable[[], T]) -> T:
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


class FreshFacts(Facts):
    """An owner, or a few newer objects, are read anew for each delete. What costs more is good for a second."""

    def __init__(self, kube: Kube, earlier: Facts) -> None:
        super().__init__(kube)
        self._earlier, self._get_once = earlier, cache(kube.get)
        self._good_until = time.monotonic() + _FRESH_SECONDS

    def renewed(self) -> "FreshFacts":
        return self if time.monotonic() < self._good_until else FreshFacts(self._kube, self._earlier)

    def owner_lives(self, kind: Kind, namespace: str, name: str, *, or_finished: bool) -> bool:
        owner = self._kube.get(kind.ref(namespace, name))
        return owner is not None and not (or_finished and dig(owner, "status", "phase") in _FINISHED)

    def newest(self, ranking: Ranking, namespace: str, group: str) -> list[Member]:
        def remains(member: Member) -> bool:
            obj = (self._kube.get if ranking.count <= _FEW else self._get_once)(
                ranking.scope.kind.ref(namespace, member.name)
            )
            return obj is not None and Member.of(obj) == member and ranking.group_of(obj) == group

        return list(filter(remains, self._earlier.newest(ranking, namespace, group)))
