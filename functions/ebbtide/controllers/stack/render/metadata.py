"""The metadata of a Stack's children."""

from ebbtide.kube.objects import Obj, compact
from ebbtide.resources import names
from ebbtide.resources.stack.schema import Template
from ebbtide.resources.stack.view import StackView

# In a template, these would get around an approval or forge its record.
_OURS_ALONE = (names.PLANS, names.APPLIES, names.APPROVED_BY, names.STATE_OF)


def child_metadata(stack: StackView, template: Template | None, *, labels: Obj, annotations: Obj) -> Obj:
    theirs = template.metadata if template else None
    labels = labels | child_labels(stack)
    given = {key: value for key, value in (theirs.annotations if theirs else {}).items() if key not in _OURS_ALONE}
    return {
        "name": stack.name,
        "namespace": stack.namespace,
        "labels": (theirs.labels if theirs else {}) | compact(**labels),
        "annotations": given | compact(**annotations),
        "ownerReferences": [stack.owner_reference()],
    }


def child_labels(stack: StackView) -> dict[str, str]:
    return {"pulumi.com/component": "stack", names.STACK_LABEL: stack.name}
