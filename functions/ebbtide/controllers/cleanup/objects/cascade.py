"""What a delete would take with it: all that the object owns, what is in a namespace, and the objects of a CRD."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.kube.kinds import CRD, NAMESPACE
from ebbtide.resources.keep import is_kept


@dataclass(frozen=True)
class Cascade:
    #: The name of a kept object, by the UID of each object that would take it along.
    _kept: dict[str, str]

    @classmethod
    def of(cls, objects: Iterable[ObjectView]) -> Self:
        """An object with several owners counts for each, as one pass may delete them all."""
        parents_of: dict[str, list[str]] = {}
        to_visit: list[tuple[str, str]] = []
        for obj in objects:
            kind, parents = obj.kind, obj.owner_uids
            if "." in kind.group:  # As in the group of every CRD.
                parents.append(sys.intern(f"{CRD.name}/{kind.plural}.{kind.group}"))
            if parents:
                parents_of[obj.uid] = parents
            if kind in (NAMESPACE, CRD):  # What they hold knows them by name alone.
                parents_of[obj.full_name] = [obj.uid]
            if is_kept(obj):
                to_visit += [(key, obj.full_name) for key in (*parents, f"{NAMESPACE.name}/{obj.namespace}")]
        kept: dict[str, str] = {}
        while to_visit:
            key, name = to_visit.pop()
            if key not in kept:
                kept[key] = name
                to_visit += [(parent, name) for parent in parents_of.get(key, ())]
        return cls(kept)

    def kept_with(self, obj: ObjectView) -> str | None:
        return self._kept.get(obj.uid)
