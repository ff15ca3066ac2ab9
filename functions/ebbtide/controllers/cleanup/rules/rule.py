"""What a policy comes down to: lists to go through, and a decision on each object."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from ebbtide.controllers.cleanup.objects.observed import Lookups
from ebbtide.controllers.cleanup.objects.scope import Scope
from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.resources.cleanup.schema import ANY_NAMESPACE
from ebbtide.resources.keep import is_kept

_SYSTEM_PREFIXES = ("kube-", "openshift-", "ebbtide-system")


class Decision(NamedTuple):
    action: Literal["keep", "notify", "delete"]
    #: One word. An object that is kept is counted under it.
    reason: str
    detail: str = ""


@cache
def keep(reason: str) -> Decision:
    """Most objects of a list stay, for one of a few reasons, so they share the decision."""
    return Decision("keep", reason)


@dataclass(frozen=True)
class Rule:
    scopes: Sequence[Scope]
    #: The policy's own part of the decision. Pure, but for its look-ups.
    conditions: Callable[[ObjectView, float, Lookups], Decision]
    namespaces: Collection[str]
    excluded: Collection[str]
    #: Whether each object gets an Event of its own.
    announces: bool = False
    wait_after_delete: float = 0
    warnings: Sequence[str] = ()

    def decide(self, obj: ObjectView, now: float, lookups: Lookups) -> Decision:
        """The guards come first, so that nothing is looked up for an object that they spare."""
        if namespace := obj.namespace_or_self:
            named = namespace in self.namespaces
            if namespace in self.excluded or not (named or ANY_NAMESPACE in self.namespaces):
                return keep("ExcludedNamespace")
            if not named and namespace.startswith(_SYSTEM_PREFIXES):
                return keep("SystemNamespace")
        if not obj.has_identity:  # From an aggregated API. A delete could have no preconditions.
            return keep("NoIdentity")
        if obj.is_deleting:
            return keep("Terminating")
        if is_kept(obj):
            return keep("KeepAnnotation")
        return self.conditions(obj, now, lookups)
