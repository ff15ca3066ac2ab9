"""Tells a Stack that someone deleted from one that goes only because its CRD does."""

from ebbtide.kube import discovery
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import CRD
from ebbtide.kube.view import View
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.view import StackView


def is_cause(kube: Kube, stack: StackView) -> bool:
    """Read the Stack first, as its CRD is marked before it is. With no answer this raises, so nothing is destroyed."""
    if not stack.is_deleting:
        return False
    try:
        definition = kube.get(discovery.definition_of(STACK))
    except ApiError as error:
        # No Role can grant that read. Discovery needs no right, and drops `create` while the CRD terminates.
        if error.code != 403 or not (verbs := discovery.verbs(kube, STACK)):
            raise
        return "create" not in verbs
    return took(View(definition, CRD) if definition else None, stack)


def took(definition: View | None, stack: StackView) -> bool:
    """A CRD that is forced to go leaves its deleted Stacks in etcd, where the next one finds them."""
    if definition is None or definition.is_deleting:
        return True
    return stack.deleted_at is not None and stack.deleted_at < definition.created_at
