"""What a reconciler or a batch job decides, as data. The runtime applies it, or prints it for a dry run."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import Kind, Ref
from ebbtide.kube.objects import Obj
from ebbtide.kube.view import View
from ebbtide.runtime.hints import Marker


@dataclass(frozen=True)
class Write:
    verb: Literal["create", "apply", "patch", "status", "delete", "evict", "resize"]
    ref: Ref
    body: Obj = field(default_factory=dict)
    #: The object as it was read. The write fails if it has changed or been replaced since; or, with None, if it exists.
    observed: Obj | None = None

    @property
    def is_conditional(self) -> bool:
        """Whether the API server makes it only if the object is just as it was read."""
        return self.verb not in ("create", "evict")

    def refusal(self, cause: object) -> str:
        return f"The API server refused to {self.verb} the {self.ref.kind.name}: {cause}"


@dataclass(frozen=True)
class KubeEvent:
    """What `kubectl describe` shows."""

    about: View
    reason: str
    message: str
    warning: bool = False


@dataclass(frozen=True)
class Plan:
    #: Made in order. The first that fails ends the plan.
    writes: Sequence[Write] = ()
    events: Sequence[KubeEvent] = ()
    #: Stored once the writes are made.
    markers: Sequence[Marker] = ()
    #: When to do this same work next. It counts only beside `writes`, so timers cannot multiply.
    requeue_at: float | None = None
    #: Read and decide again at once, as the writes open the way to a further step.
    again: bool = False
    #: What to do in place of the rest when the API server refuses a write for good.
    if_refused: Callable[[Write, ApiError], "Plan"] | None = None
    #: Objects that were read through `kube.cached`, and that these writes need to be current after all.
    rests_on: Collection[Ref] = ()
    #: Why, for whoever follows an event.
    reason: str = field(default="", compare=False)

    def then(self, later: "Plan") -> "Plan":
        """Both as one. The timer and the fallback are those of the later."""
        return replace(
            later,
            writes=[*self.writes, *later.writes],
            events=[*self.events, *later.events],
            markers=[*self.markers, *later.markers],
            again=self.again or later.again,
            rests_on=[*self.rests_on, *later.rests_on],
        )


def create(kind: Kind, body: Obj) -> Write:
    """Does nothing if an object of that name exists."""
    return Write("create", kind.ref_to(body), body)


def delete(observed: View, *, as_trial: bool = False) -> Write:
    """A trial passes the API server's checks and webhooks, and deletes nothing."""
    return Write("delete", observed.ref, {"dryRun": ["All"]} if as_trial else {}, observed.raw)


def delete_any_version(observed: View) -> Write:
    """Unless it has been replaced."""
    return Write("delete", observed.ref, observed={"metadata": {"uid": observed.uid, "resourceVersion": None}})


def patch(observed: View, body: Obj) -> Write:
    return Write("patch", observed.ref, body, observed.raw)


def patch_metadata(observed: View, **metadata: object) -> Write:
    return patch(observed, {"metadata": metadata})


def set_status(observed: View, status: Obj) -> list[Write]:
    """No write if the status says so already."""
    return [] if observed.raw.get("status") == status else [Write("status", observed.ref, status, observed.raw)]


def drop_finalizer(observed: View | None, finalizer: str) -> list[Write]:
    if observed is None or finalizer not in observed.finalizers:
        return []
    return [patch_metadata(observed, finalizers=[other for other in observed.finalizers if other != finalizer])]
