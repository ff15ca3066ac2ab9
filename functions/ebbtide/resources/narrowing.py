"""The fields that narrow a policy, and how one that was left with no value is kept from widening it.

kubectl and kustomize drop such a field on the way. So the API server takes no new policy without it, and no edit that
removes it. A stored policy that lacks it is older than this rule, and selects everything.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

from ebbtide.common.errors import BadInput
from ebbtide.kube.objects import Obj, annotation, dig

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Narrowing(NamedTuple):
    #: The part of the spec that has the field, if not the spec itself.
    part: tuple[str, ...]
    field: str
    #: The words with which it does not narrow.
    wide: str
    #: A new policy needs one of these fields. With none, the field need only stay once it is given.
    one_of: tuple[str, ...] = ()

    @property
    def problem(self) -> str:
        return f"{'.'.join(('spec', *self.part, self.field))}: has no value; give one, or write {self.wide}"

    def validation(self) -> Obj:
        """For the root of a CRD's schema. Without `dyn`, CEL would not know a field that has no type."""

        def has(root: str, *field: str) -> str:
            return f"dyn({root}).?{'.?'.join(('spec', *self.part, *field))}.hasValue()"

        old = "oldSelf.value()"
        applies, is_edit = (has("self"), has(old)) if self.part else ("true", "true")
        as_new = " || ".join(has("self", field) for field in self.one_of) or "true"
        may_lack = f"oldSelf.hasValue() && {is_edit} ? !{has(old, self.field)} : {as_new}"
        rule = f"!{applies} || {has('self', self.field)} || ({may_lack})"
        return {"rule": rule, "optionalOldSelf": True, "message": self.problem}


CLEANUP = (
    Narrowing(("target",), "namespaces", '["*"] for all', ("namespaces",)),
    Narrowing(("target",), "labelSelector", '"*" for all', ("labelSelector", "fieldSelector")),
    Narrowing(("target",), "fieldSelector", '"*" for all'),
    Narrowing(("target",), "namespaceSelector", '"*" for all'),
    Narrowing(("target",), "excludeNamespaces", "[] for none"),
    Narrowing(("janitor",), "includeNamespaces", "[all]", ("includeNamespaces",)),
    Narrowing(("janitor",), "includeResources", "[all]", ("includeResources",)),
    Narrowing(("janitor",), "excludeNamespaces", "[] for none"),
    Narrowing(("janitor",), "excludeResources", "[] for none"),
)
SCRATCH = (Narrowing((), "nodeSelector", '"*" for every node', ("nodeSelector",)),)


def check_new(spec: Obj, narrowings: Sequence[Narrowing]) -> None:
    """What the API server asks of a new policy, for one that does not pass through it."""
    for each in narrowings:
        if each.one_of and (part := dig(spec, *each.part)) is not None and part.keys().isdisjoint(each.one_of):
            raise BadInput(each.problem)


def written_spec(policy: Obj) -> Obj:
    """The spec with the empty fields that `kubectl apply` has dropped, of which it keeps a record."""
    try:
        applied = dig(json.loads(annotation(policy, LAST_APPLIED) or "{}"), "spec")
    except (ValueError, RecursionError):
        applied = None
    return _with_nulls_of(applied, policy.get("spec", {}))


def _with_nulls_of(applied: object, stored: Obj) -> Obj:
    if not (isinstance(applied, dict) and isinstance(stored, dict)):
        return stored
    dropped = {field: None for field, value in applied.items() if value is None}
    return dropped | {field: _with_nulls_of(applied.get(field), value) for field, value in stored.items()}
