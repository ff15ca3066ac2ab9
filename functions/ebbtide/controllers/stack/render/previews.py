"""The Workspace and the Update in which another revision of a Stack is planned."""

from ebbtide.controllers.stack.render.metadata import child_labels
from ebbtide.controllers.stack.render.updates import expects_state, update_spec
from ebbtide.kube.objects import Obj, compact, dig
from ebbtide.resources import names
from ebbtide.resources.kinds import UPDATE
from ebbtide.resources.plan.view import PlanView
from ebbtide.resources.stack.schema import StackSpec
from ebbtide.resources.stack.view import StackView


def preview_workspace(found: PlanView, stack: StackView, its_own: Obj) -> Obj:
    """`its_own` is the Stack's Workspace at that revision."""
    of_stack = {*child_labels(stack), names.RECLAIMABLE}
    labels = {key: value for key, value in its_own["metadata"]["labels"].items() if key not in of_stack}
    annotations = its_own["metadata"]["annotations"] | {names.STATE_OF: stack.name}
    annotations.pop(names.PROVIDER_CACHE, None)  # A branch that nobody has reviewed could plant a provider there.
    return its_own | {"metadata": _metadata(found, labels, annotations), "spec": _with_own_disk(its_own["spec"])}


def preview_update(found: PlanView, stack: StackView, spec: StackSpec) -> Obj:
    annotations = {names.PLANS: "preview", names.EXPECTS_STATE: "true" if expects_state(stack) else None}
    asked = {key: value for key, value in update_spec(stack, spec).items() if key != "expectNoChanges"}
    metadata = _metadata(found, {names.PENDING_ON: found.name}, compact(**annotations))
    return UPDATE.new(metadata, spec=asked | {"workspaceName": found.name, "type": "preview"})


def _metadata(found: PlanView, labels: Obj, annotations: Obj) -> Obj:
    place = {"name": found.name, "namespace": found.namespace, "ownerReferences": [found.owner_reference()]}
    return place | {"labels": labels, "annotations": annotations}


def _with_own_disk(spec: Obj) -> Obj:
    """If the Stack's working folder is a lasting volume, a second checkout there would change a run's files."""
    volumes = dig(spec, "podTemplate", "spec", "volumes")
    if not isinstance(volumes, list):
        return spec
    others = [each for each in volumes if dig(each, "name") != names.WORK_VOLUME]
    return spec | {"podTemplate": spec["podTemplate"] | {"spec": spec["podTemplate"]["spec"] | {"volumes": others}}}
