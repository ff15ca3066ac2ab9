"""What a policy comes down to: lists to go through, and a decision on each object."""

import fnmatch
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal, NamedTuple

from ebbtide.common.spelling import suggestion
from ebbtide.controllers.cleanup.objects.observed import Lookups
from ebbtide.controllers.cleanup.objects.scope import Scope
from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.kube.kinds import NAMESPACE
from ebbtide.resources.cleanup.patterns import fits_any, is_pattern

#: Its detail is an explanation. That of any other reason to keep an object is a warning.
IN_USE = "InUse"
_SYSTEM_PREFIXES = ("kube-", "openshift-", "ebbtide-system")
_MOST_NAMED = 10
_PERMANENT = ("default", "kube-system", "kube-public", "kube-node-lease", "openshift")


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
    #: The labels that an object's namespace must have.
    namespace_labels: str = ""
    #: Ebbtide's own namespace.
    home: str = ""
    #: Whether each object gets an Event of its own.
    announces: bool = False
    wait_after_delete: float = 0
    warnings: Sequence[str] = ()
    #: Each with its reason. They do not keep the rest of the policy from its work.
    problems: Sequence[tuple[str, str]] = ()

    def decide(self, obj: ObjectView, now: float, lookups: Lookups) -> Decision:
        """The guards come first, so that nothing is looked up for an object that they spare."""
        if namespace := obj.namespace_or_self:
            if spared := self._spared_in(namespace):
                return spared
            if obj.kind == NAMESPACE and namespace in (*_PERMANENT, self.home):
                return keep("SystemNamespace")
            if self.namespace_labels and namespace not in lookups.namespaces_with(self.namespace_labels):
                return keep("ExcludedNamespace")
        if not obj.has_identity:  # From an aggregated API. A delete could have no preconditions.
            return keep("NoIdentity")
        if obj.is_deleting:
            return keep("Terminating")
        if obj.kept_by(now):
            return keep("KeepAnnotation")
        return self.conditions(obj, now, lookups)

    def checked_against(self, existing: Collection[str], selected: Collection[str]) -> "Rule":
        """With a word on each namespace that is not there. A pattern may fit none, as they come and go."""

        def missing(wanted: Collection[str]) -> dict[str, str]:
            absent = [each for each in wanted if each not in existing and not fnmatch.filter(existing, each)]
            return {each: f"there is no namespace {each}{suggestion(each, existing)}" for each in absent[:_MOST_NAMED]}

        named, excluded = missing(self.namespaces), missing(set(self.excluded) - set(_PERMANENT))
        warnings = [text for name, text in named.items() if is_pattern(name)]
        warnings += [f"excluding {name} has no effect, as {text}" for name, text in sorted(excluded.items())]
        warnings += [] if selected else [f"no namespace has the labels {self.namespace_labels}"]
        problems = [("UnknownNamespace", text) for name, text in named.items() if not is_pattern(name)]
        return replace(self, warnings=[*self.warnings, *warnings], problems=[*self.problems, *problems])

    @cached_property
    def _spared_in(self) -> Callable[[str], Decision | None]:
        @cache
        def decide(namespace: str) -> Decision | None:
            if fits_any(namespace, self.excluded) or not fits_any(namespace, self.namespaces):
                return keep("ExcludedNamespace")
            is_system = namespace.startswith(_SYSTEM_PREFIXES) or namespace == self.home
            return keep("SystemNamespace") if is_system and namespace not in self.namespaces else None

        return decide
