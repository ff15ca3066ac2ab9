"""A typed, read-only face on one object, as it was read. Decisions take these, and never index the JSON."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, cast

from ebbtide.common.times import parse_time
from ebbtide.kube import conditions, objects
from ebbtide.kube.conditions import Condition
from ebbtide.kube.kinds import Kind, Ref
from ebbtide.kube.objects import Obj


class Owner(NamedTuple):
    name: str
    uid: str


@dataclass(frozen=True)
class View:
    """What every kind has. A subclass fixes `kind`, and adds a property for each field that the product reads."""

    #: Only for views, and for the writes that must carry the object's version. It may hold secrets.
    raw: Obj = field(repr=False)
    kind: Kind

    @classmethod
    def own_kind(cls) -> Kind:
        return cast("Kind", cls.__dataclass_fields__["kind"].default)

    @property
    def name(self) -> str:
        return str(self.raw["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return str(self.raw["metadata"].get("namespace", ""))

    @property
    def ref(self) -> Ref:
        return self.kind.ref_to(self.raw)

    @property
    def uid(self) -> str:
        return str(self.raw["metadata"]["uid"])

    @property
    def generation(self) -> int:
        return int(self.raw["metadata"]["generation"])

    @property
    def resource_version(self) -> str:
        return str(self.raw["metadata"]["resourceVersion"])

    @property
    def created_at(self) -> float:
        return parse_time(self.raw["metadata"]["creationTimestamp"])

    @property
    def deleted_at(self) -> float | None:
        return parse_time(self.raw["metadata"]["deletionTimestamp"]) if self.is_deleting else None

    @property
    def is_deleting(self) -> bool:
        return objects.is_deleting(self.raw)

    @property
    def labels(self) -> Mapping[str, str]:
        return self.raw["metadata"].get("labels") or {}

    @property
    def annotations(self) -> Mapping[str, str]:
        return self.raw["metadata"].get("annotations") or {}

    @property
    def finalizers(self) -> list[str]:
        return objects.finalizers(self.raw)

    @property
    def has_owner(self) -> bool:
        return bool(self.raw["metadata"].get("ownerReferences"))

    def owner(self, kind: Kind) -> Owner | None:
        found = kind.owner_of(self.raw)
        return Owner(found["name"], found["uid"]) if found else None

    def is_owned_by(self, parent: "View") -> bool:
        return (owner := self.owner(parent.kind)) is not None and owner.uid == parent.uid

    def owner_reference(self, *, controller: bool = True) -> Obj:
        """For a child of this object."""
        return self.kind.owner_reference(self.raw, controller=controller)

    @property
    def spec(self) -> Obj:
        """Whole, to validate it, to merge it or to notice any change."""
        return self.raw.get("spec") or {}

    @property
    def status(self) -> Obj:
        """Whole, to build the next status on, or to notice any change."""
        return self.raw.get("status") or {}

    def with_status(self, status: Obj) -> Self:
        return replace(self, raw=self.raw | {"status": status})

    @property
    def is_observed(self) -> bool:
        """Whether the status describes the present spec."""
        return objects.is_observed(self.raw)

    def condition(self, type_: str) -> Condition | None:
        return conditions.find(self.raw, type_)

    def holds(self, type_: str) -> bool:
        return conditions.holds(self.raw, type_)

    def changed_at(self, type_: str) -> float | None:
        text = conditions.changed_at(self.raw, type_)
        return parse_time(text) if text else None

    @property
    def last_news_at(self) -> float:
        """When it was made or deleted, or a condition last turned."""
        turns = [each.get("lastTransitionTime") for each in self.status.get("conditions") or ()]
        return max(self.deleted_at or self.created_at, *map(parse_time, filter(None, turns)), 0)

    def conditions_with(self, wanted: Iterable[Condition], now: float, *, drop: Iterable[str] = ()) -> list[Obj]:
        """For a new status: the present conditions, less those in `drop`, with `wanted` in place."""
        return conditions.merged(self.raw, wanted, now, drop=drop)

    def with_conditions(self, wanted: Iterable[Condition], now: float, *, drop: Iterable[str] = ()) -> Self:
        return self.with_status(self.status | {"conditions": self.conditions_with(wanted, now, drop=drop)})

    def without_condition(self, type_: str) -> Self:
        """So that the condition's time is that of its next merge."""
        return replace(self, raw=conditions.without(self.raw, type_))
