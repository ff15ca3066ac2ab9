"""What a delete would take with it: all that the object owns, what is in a namespace, and the objects of a CRD."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.kube.kinds import CRD, NAMESPACE, Kind


class Dependent(NamedTuple):
    kind: Kind
    namespace: str
    name: str
    uid: str
    #: The annotation that spares it.
    kept_by: str | None
    has_several_owners: bool

    def __str__(self) -> str:
        return "/".join(filter(None, (self.kind.name, self.namespace, self.name)))


@dataclass(frozen=True)
class Cascade:
    #: By the UID of an owner, or by the full name of a Namespace or CRD, as what these hold knows them by name alone.
    _dependents: dict[str, list[Dependent]]

    @classmethod
    def of(cls, objects: Iterable[ObjectView], now: float, *, is_whole_cluster: bool) -> Self:
        dependents: dict[str, list[Dependent]] = {}
        for obj in objects:
            kind, owners = obj.kind, obj.owner_uids
            holders = [f"{NAMESPACE.name}/{obj.namespace}", f"{CRD.name}/{kind.plural}.{kind.group}"]
            if parents := owners + holders * is_whole_cluster:
                found = Dependent(kind, obj.namespace, obj.name, obj.uid, obj.kept_by(now), len(owners) > 1)
                for parent in parents:
                    dependents.setdefault(parent, []).append(found)
        return cls(dependents)

    def going_with(self, obj: ObjectView) -> list[Dependent]:
        """An object with several owners counts for each, as one pass may delete them all."""
        found: dict[str, Dependent] = {}
        to_visit = [obj.uid, obj.full_name]
        while to_visit:
            for each in self._dependents.get(to_visit.pop(), ()):
                if each.uid not in found and each.uid != obj.uid:
                    found[each.uid] = each
                    to_visit += [each.uid, str(each)]
        return list(found.values())
