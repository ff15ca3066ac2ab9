"""What a function tells the runtime about itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ebbtide.api.kinds import Kind, Ref
from ebbtide.api.objects import Obj
from ebbtide.runtime.act import Actor
from ebbtide.runtime.hints import Resume
from ebbtide.runtime.kube import Kube
from ebbtide.runtime.plan import Plan
from ebbtide.runtime.settings import Settings


@dataclass(frozen=True)
class Context:
    kube: Kube
    settings: Settings
    #: Whether an earlier pass met a conflict. Until then, a function may guess that a child is absent.
    conflicted: bool = False


@dataclass(frozen=True)
class Watch:
    """A function's interest in one kind."""

    kind: Kind
    #: The part of an object that matters, or None if nothing yet. The forwarder skips a change that leaves it alone.
    relevant: Callable[[Obj], object]
    #: The name of the function's own object that a change concerns. With `reads`, it is given the child if that exists.
    owner: Callable[[str, Obj | None], str | None] = lambda name, child: name
    reads: bool = False
    #: For the sweep: when, going by this object alone, the owner has work due.
    due: Callable[[Obj, float], float | None] | None = None
    labels: str = ""


@dataclass(frozen=True)
class Function:
    name: str
    kind: Kind
    #: Observes and decides. It never writes.
    reconcile: Callable[[Context, Ref], Plan]
    watches: Sequence[Watch]
    #: Goes on from the progress in a marker. What it reads next depends on how its writes went, so it has the actor.
    resume: Callable[[Context, Actor, Ref, Obj], Plan] | None = None
    #: The concern that it is deployed with, if that has another name.
    part_of: str = ""
    #: For work that is not due object by object: finds it at the start of each sweep, and returns its markers.
    survey: Callable[[Context], Sequence[Resume]] | None = None

    @property
    def concern(self) -> str:
        return self.part_of or self.name


def watches_by_kind(functions: Sequence[Function]) -> dict[Kind, list[tuple[Function, Watch]]]:
    grouped: dict[Kind, list[tuple[Function, Watch]]] = {}
    for function in functions:
        for watch in function.watches:
            grouped.setdefault(watch.kind, []).append((function, watch))
    return grouped
