"""What a rule may ask about objects other than the one at hand."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ebbtide.controllers.cleanup.objects.scope import Scope
from ebbtide.controllers.cleanup.objects.uses import Uses
from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.kube.kinds import Kind


class Member(NamedTuple):
    """Of a `keepLast` group. Sorts from old to new. Creation times are whole seconds, so the name settles a tie."""

    created: str
    name: str
    uid: str

    @classmethod
    def of(cls, obj: ObjectView) -> "Member":
        return cls(obj.creation_timestamp, obj.name, obj.uid)


@dataclass(frozen=True)
class Ranking:
    """How `keepLast` groups the objects of a list, and how many of each group it keeps."""

    scope: Scope
    count: int
    #: None for an object that takes no part.
    group_of: Callable[[ObjectView], str | None]


class Lookups(Protocol):
    """Each may raise ApiError. An error is never taken for absence."""

    def owner_lives(self, kind: Kind, namespace: str, name: str, *, or_finished: bool) -> bool: ...

    def newest(self, ranking: Ranking, namespace: str, group: str) -> list[Member]: ...

    def uses(self, namespace: str) -> Uses: ...

    def namespaces_with(self, labels: str) -> set[str]: ...
