"""Tells a Stack that someone deleted from one that goes only because its CRD does."""

from ebbtide.kube import discovery
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import Obj, is_deleting
from ebbtide.resources.kinds import STACK


def is_cause(kube: Kube, stack: Obj) -> bool:
    """Read the Stack first, as its CRD is marked before it is. With no answer this raises, so nothing is destroyed."""
    if not is_deleting(stack):
        return False
    try:
        definition = kube.get(discovery.definition_of(STACK))
    except ApiError as error:
        # No Role can grant that read. Discovery needs no right, and drops `create` while the CRD terminates.
        if error.code != 403 or not (verbs := discovery.verbs(kube, STACK)):
            raise
        return "create" not in verbs
    return took(definition, stack)


def took(definition: Obj | None, stack: Obj) -> bool:
    """A CRD that is forced to go leaves its deleted Stacks in etcd, where the next one finds them."""
    if definition is None or is_deleting(definition):
        return True
    return bool(stack["metadata"]["deletionTimestamp"] < definition["metadata"]["creationTimestamp"])
