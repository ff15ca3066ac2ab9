"""The metadata of a Stack's children."""

from ebbtide.kube.objects import Obj, compact
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.schema import Template


def child_metadata(stack: Obj, template: Template | None, *, labels: Obj, annotations: Obj) -> Obj:
    name, theirs = stack["metadata"]["name"], template.metadata if template else None
    labels = labels | {"pulumi.com/component": "stack", names.STACK_LABEL: name}
    return {
        "name": name,
        "namespace": stack["metadata"]["namespace"],
        "labels": (theirs.labels if theirs else {}) | compact(**labels),
        "annotations": (theirs.annotations if theirs else {}) | compact(**annotations),
        "ownerReferences": [STACK.owner_reference(stack)],
    }
