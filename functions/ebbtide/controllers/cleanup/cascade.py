"""What a delete would take with it: all that the object owns, what is in a namespace, and the objects of a CRD."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from ebbtide.controllers.cleanup.scope import Scope
from ebbtide.controllers.cleanup.tally import name_of
from ebbtide.kube import discovery
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import CRD, EVENT, NAMESPACE, Kind
from ebbtide.kube.objects import Obj
from ebbtide.resources.keep import is_kept

_BLIND = "cannot see what a delete would take with it"


@dataclass(frozen=True)
class Cascade:
    #: The name of a kept object, by the UID of each object that would take it along.
    _kept: dict[str, str]

    @classmethod
    def of(cls, objects: Iterable[tuple[Kind, Obj]]) -> Self:
        """An object with several owners counts for each, as one pass may delete them all."""
        above: dict[str, list[str]] = {}
        climbing: list[tuple[str, str]] = []
        for kind, obj in objects:
            metadata = obj["metadata"]
            takers = [owner["uid"] for owner in metadata.get("ownerReferences") or ()]
            if "." in kind.group:  # As in the group of every CRD.
                takers.append(sys.intern(f"{CRD.name}/{kind.plural}.{kind.group}"))
            if takers:
                above[metadata.get("uid", "")] = takers
            if kind in (NAMESPACE, CRD):  # What they hold knows them by name alone.
                above[name_of(kind, obj)] = [metadata["uid"]]
            if is_kept(obj):
                home = f"{NAMESPACE.name}/{metadata.get('namespace', '')}"
                climbing += [(key, name_of(kind, obj)) for key in (*takers, home)]
        kept: dict[str, str] = {}
        while climbing:
            key, name = climbing.pop()
            if key not in kept:
                kept[key] = name
                climbing += [(taker, name) for taker in above.get(key, ())]
        return cls(kept)

    def kept_with(self, obj: Obj) -> str | None:
        return self._kept.get(obj["metadata"]["uid"])


def dependent_kinds(kube: Kube) -> list[Kind]:
    """Any kind can have an owner. But Events expire whatever they say, and the metrics APIs store nothing."""

    def unless_metrics(failure: str) -> None:
        if not failure.partition("/")[0].endswith("metrics.k8s.io"):
            raise ApiError(503, f"{_BLIND}: {failure}")

    return [kind for kind in discovery.deletable_kinds(kube, unless_metrics) if kind.name != EVENT.name]


def read_cascade(kube: Kube, kinds: Iterable[Kind], namespace: str) -> Cascade:
    """An object in a namespace owns only what is in the same. With no namespace, this reads the whole cluster."""
    scopes = [Scope(kind, namespace) for kind in kinds if kind.namespaced or not namespace]
    try:
        return Cascade.of((scope.kind, obj) for scope in scopes for obj in scope.items(kube))
    except ApiError as error:
        raise ApiError(error.code, f"{_BLIND}: {error}", retry_after=error.retry_after) from error
