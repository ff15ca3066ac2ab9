"""What a policy comes down to: lists to go through, and a verdict on each object."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ebbtide.controllers.cleanup.facts import Facts
from ebbtide.controllers.cleanup.scope import Scope
from ebbtide.kube.kinds import NAMESPACE, Kind
from ebbtide.kube.objects import Obj
from ebbtide.resources.cleanup.schema import ANY_NAMESPACE
from ebbtide.resources.keep import is_kept

_SYSTEM_PREFIXES = ("kube-", "openshift-", "ebbtide-system")


class Verdict(NamedTuple):
    action: Literal["keep", "notify", "delete"]
    #: One word. An object that is kept is counted under it.
    reason: str
    detail: str = ""


@dataclass(frozen=True)
class Rule:
    scopes: Sequence[Scope]
    #: Pure, but for what it asks of the facts.
    judge: Callable[[Kind, Obj, float, Facts], Verdict]
    namespaces: Collection[str]
    excluded: Collection[str]
    #: Whether each object gets an Event of its own.
    announces: bool = False
    wait_after_delete: float = 0
    warnings: Sequence[str] = ()

    def verdict(self, kind: Kind, obj: Obj, now: float, facts: Facts) -> Verdict:
        """The guards come first, so that nothing is looked up for an object that they spare."""
        metadata = obj["metadata"]
        if namespace := metadata.get("namespace") or (kind == NAMESPACE and metadata["name"]):
            named = namespace in self.namespaces
            if namespace in self.excluded or not (named or ANY_NAMESPACE in self.namespaces):
                return Verdict("keep", "ExcludedNamespace")
            if not named and namespace.startswith(_SYSTEM_PREFIXES):
                return Verdict("keep", "SystemNamespace")
        if not (metadata.get("uid") and metadata.get("resourceVersion") and metadata.get("creationTimestamp")):
            return Verdict("keep", "NoIdentity")  # From an aggregated API. A delete could have no preconditions.
        if "deletionTimestamp" in metadata:
            return Verdict("keep", "Terminating")
        if is_kept(obj):
            return Verdict("keep", "KeepAnnotation")
        return self.judge(kind, obj, now, facts)
