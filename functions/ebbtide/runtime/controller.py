"""A controller's declaration. Dispatch, RBAC, the settings and every platform's manifests derive from it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj
from ebbtide.kube.view import View
from ebbtide.runtime.admission import Webhook
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.hints import Resume
from ebbtide.runtime.plan import Plan
from ebbtide.runtime.settings import RuntimeSettings

S = TypeVar("S", bound=RuntimeSettings)
S_co = TypeVar("S_co", bound=RuntimeSettings, covariant=True)
V = TypeVar("V", bound=View)


class Key(NamedTuple):
    """What a piece of work is about. Most often it names an object."""

    namespace: str
    name: str


@dataclass(frozen=True)
class Context(Generic[S_co]):
    kube: Kube
    settings: S_co
    #: Whether an earlier attempt met a conflict. Until then, a reconciler may guess that a child is absent.
    conflicted: bool = False
    #: For a key that stands for a group: the members that this is about. If there are none, it is about all.
    about: Sequence[Key] = ()


@dataclass(frozen=True)
class Watch(Generic[V]):
    """A reconciler's interest in one kind."""

    kind: Kind
    view: type[V]
    #: The part of an object that matters, or None if nothing does for now. Only a change of it is forwarded.
    relevant: Callable[[V], object] = lambda obj: None
    #: The name of the key that a change bears on. With `reads`, it is given the object too, if that exists.
    owner: Callable[[str, V | None], str | None] = lambda name, obj: name
    reads: bool = False
    #: The schedule: when, going by this object alone, its owner has work due. Each resync asks.
    due: Callable[[V, float], float | None] | None = None
    #: For work that is due but may be stuck: since when it has been waiting. The resync then backs off.
    waiting_since: Callable[[V], float | None] = lambda obj: None
    #: Whether the resync names, in its marker, the objects for which the owner is due.
    names_members: bool = False
    #: Whether its changes come from a poll, and so wait behind others.
    background: bool = False
    #: The key of a label that the objects have, or the one name that they have.
    labels: str = ""
    name: str = ""
    #: Whether it serves only the cache, so that no forwarder or source in another process follows it.
    for_cache: bool = False
    #: Types of condition. The forwarder's metrics count the objects for which each holds.
    counted: Sequence[str] = ()

    def of(self, obj: Obj) -> V:
        return self.view(obj, self.kind)


@dataclass(frozen=True)
class Reconciler(Generic[S]):
    """Brings one key up to date. It reads and decides, and the runtime makes the writes of its plan."""

    name: str
    #: What its keys name. With None they name no object, and have no namespace.
    kind: Kind | None
    reconcile: Callable[[Context[S], Key], Plan]
    watches: Sequence[Watch[Any]] = ()
    #: Whether a marker for it is too little work for an invocation, and so is followed at once.
    is_brief: bool = False

    @property
    def namespaced(self) -> bool:
        return self.kind is not None and self.kind.namespaced


@dataclass(frozen=True)
class BatchJob(Generic[S]):
    """Work that is too long for one invocation. Each step goes on from the progress in a `Resume` marker."""

    name: str
    #: What it reads next may depend on how its writes went, so it is given the applier.
    step: Callable[[Context[S], Applier, Key, Obj], Plan]
    #: How long a step works before it leaves the next marker.
    seconds: Callable[[S], float]
    namespaced: bool = False
    #: The schedule, for work that no reconciler starts: the markers that are due. Each resync asks.
    due: Callable[[Context[S]], Sequence[Resume]] | None = None


class AggregatedRole(NamedTuple):
    """A ClusterRole that has the rules of all those with a label, so that an administrator can add rights."""

    name: str
    label: str


@dataclass(frozen=True)
class Controller(Generic[S]):
    """What is deployed as one function, with one account. `--concerns` picks controllers by name."""

    #: That of its folder.
    name: str
    settings: type[S]
    #: What it may do in the cluster. The forwarder's rights follow from the watches.
    rights: Sequence[Obj] = ()
    reconcilers: Sequence[Reconciler[S]] = ()
    jobs: Sequence[BatchJob[S]] = ()
    webhook: Webhook[S] | None = None
    aggregated_role: AggregatedRole | None = None
    #: Whether it takes a sample at each resync, and so does better with one each minute where they are rarer.
    takes_samples: bool = False
    #: Whether its reconcilers read through a `Reader`, in a process that watches.
    uses_cache: bool = False

    @property
    def parts(self) -> list["Part"]:
        return [*self.reconcilers, *self.jobs]

    @property
    def takes_events(self) -> bool:
        return bool(self.parts)

    @property
    def is_cluster_wide(self) -> bool:
        return any(each.kind and not each.kind.namespaced for each in self.reconcilers)


Controllers = Sequence[Controller[Any]]
Part = Reconciler[Any] | BatchJob[Any]
Interest = tuple[Reconciler[Any], Watch[Any]]


def watches_by_kind(controllers: Controllers, *, for_cache: bool = False) -> dict[Kind, list[Interest]]:
    grouped: dict[Kind, list[Interest]] = {}
    for reconciler in (each for controller in controllers for each in controller.reconcilers):
        for watch in reconciler.watches:
            if for_cache or not watch.for_cache:
                grouped.setdefault(watch.kind, []).append((reconciler, watch))
    return grouped


def settings_of(controllers: Iterable[Controller[Any]], *others: type[RuntimeSettings]) -> type[Any]:
    """One model with the settings of these controllers and of their host."""
    groups = dict.fromkeys([*reversed([each.settings for each in controllers]), *others])
    # A base must come after those that extend it.
    return type("Settings", tuple(sorted(groups, key=lambda group: group is RuntimeSettings)), {})
