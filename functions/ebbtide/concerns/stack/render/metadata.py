"""The metadata of a Stack's children."""

from ebbtide.api import names
from ebbtide.api.kinds import STACK
from ebbtide.api.objects import Obj, compact
from ebbtide.api.stack import Template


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
