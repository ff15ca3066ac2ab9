"""What a function decides, as data. The runtime carries it out, or prints it for a dry run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ebbtide.api.kinds import Kind, Ref
from ebbtide.api.objects import Obj, finalizers
from ebbtide.runtime.hints import Resume, Wake
from ebbtide.runtime.kube import ApiError


@dataclass(frozen=True)
class Write:
    verb: Literal["create", "apply", "patch", "status", "delete", "evict", "resize"]
    ref: Ref
    body: Obj = field(default_factory=dict)
    #: The object as it was read. The write fails if it has changed or been replaced since; or, with None, if it exists.
    seen: Obj | None = None


@dataclass(frozen=True)
class Notice:
    """A Kubernetes Event."""

    kind: Kind
    about: Obj
    reason: str
    message: str
    warning: bool = False


@dataclass(frozen=True)
class Plan:
    #: Made in order. The first that fails ends the plan.
    writes: Sequence[Write] = ()
    notices: Sequence[Notice] = ()
    #: Markers to store once the writes are made.
    wakes: Sequence[Wake | Resume] = ()
    #: When to look at this object next. Only a plan that writes arms a timer, so timers cannot multiply.
    wake_at: float | None = None
    #: Read and decide again at once, as the writes open the way to a further step.
    again: bool = False
    #: What to do in place of the rest when the API server refuses a write for good.
    if_refused: Callable[[Write, ApiError], "Plan"] | None = None


def create(kind: Kind, body: Obj) -> Write:
    """Does nothing if an object of that name exists."""
    return Write("create", kind.ref_to(body), body)


def delete(kind: Kind, seen: Obj) -> Write:
    return Write("delete", kind.ref_to(seen), seen=seen)


def patch_metadata(kind: Kind, seen: Obj, **metadata: object) -> Write:
    return Write("patch", kind.ref_to(seen), {"metadata": metadata}, seen)


def set_status(kind: Kind, seen: Obj, status: Obj) -> list[Write]:
    """No write if the status says so already."""
    return [] if seen.get("status") == status else [Write("status", kind.ref_to(seen), status, seen)]


def drop_finalizer(kind: Kind, seen: Obj | None, finalizer: str) -> list[Write]:
    if seen is None or finalizer not in finalizers(seen):
        return []
    return [patch_metadata(kind, seen, finalizers=[other for other in finalizers(seen) if other != finalizer])]
