"""A Stack's Updates."""

from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack.render.metadata import child_metadata
from ebbtide.kube import conditions
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj, annotation, compact, digest, is_deleting
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE
from ebbtide.resources.stack.schema import StackSpec
from ebbtide.resources.update import asks, runs
from ebbtide.resources.update.schema import UpdateSpec

UPDATE_TTL = "24h"
# In the name, as the operator's CRD has no other place for it in `status.currentUpdate`.
_DRIFT_CHECK = "drift"
# One template serves Updates of every type.
_NOT_FOR = {
    "up": ("remove",),
    "preview": ("remove", "continueOnError"),
    "refresh": ("remove", "continueOnError", "replace"),
    "destroy": ("expectNoChanges", "replace"),
    _DRIFT_CHECK: ("remove", "continueOnError", "expectNoChanges", "replace"),
}


def update_name(stack: Obj, *, drift_check: bool = False) -> str:
    """Invocations that saw the same Stack agree on the name, and only one can record it in that version's status."""
    metadata = stack["metadata"]
    unique = digest(metadata["uid"], metadata["resourceVersion"], length=10)
    return f"{metadata['name']}-{_DRIFT_CHECK if drift_check else ''}{unique}"


def is_drift_check(name: str) -> bool:
    return name.rpartition("-")[2].startswith(_DRIFT_CHECK)


def update(stack: Obj, spec: StackSpec, name: str, runs_in: Obj) -> Obj:
    guards_refresh = spec.expect_no_refresh_changes and not is_deleting(stack) and not is_drift_check(name)
    annotations = {
        names.PINNED_TO: runs.pin(runs_in),
        names.EXPECTS_STATE: "true" if _expects_state(stack) else None,
        names.CLAIMED_STATE: asks.claim_of(stack, granted=True),
        names.ACCEPT: annotation(stack, names.ACCEPT),
        names.EXPECTS_NO_REFRESH_CHANGES: "true" if guards_refresh else None,
    }
    labels = {names.PENDING_ON: runs_in["metadata"]["name"]}
    metadata = child_metadata(stack, spec.update_template, labels=labels, annotations=annotations)
    # With the Stack as second owner, the history outlives a reclaimed workspace.
    owners = [WORKSPACE.owner_reference(runs_in), STACK.owner_reference(stack, controller=False)]
    metadata |= {"name": name, "ownerReferences": owners, "finalizers": [names.STACK_FINALIZER]}
    return UPDATE.new(metadata, spec=update_spec(stack, spec, drift_check=is_drift_check(name)))


def update_spec(stack: Obj, spec: StackSpec, *, drift_check: bool = False) -> Obj:
    ours = {"workspaceName": stack["metadata"]["name"], "stackName": spec.stack}
    base = ours | {"type": "up", "ttlAfterCompleted": UPDATE_TTL, "refresh": spec.refresh}
    destroys = is_deleting(stack) and not spec.preview
    if destroys:  # With no targets, or it would leave resources behind and still count as done.
        base |= compact(runProgram=spec.run_program or None)
    else:
        base |= compact(target=spec.targets, targetDependents=spec.target_dependents or None)
    path = "spec.updateTemplate.spec"
    merged = merge(base, spec.update_template.spec if spec.update_template else {}, path)
    if changed := [key for key, value in ours.items() if merged.get(key) != value]:
        raise BadInput(f"{path}.{changed[0]}: follows from the Stack, and cannot be set here")
    UpdateSpec.read(merged, path)
    if drift_check:
        merged |= {"type": "preview", "refresh": True}
    elif spec.preview or destroys:
        merged["type"] = "destroy" if destroys else "preview"
    unfit = _NOT_FOR[_DRIFT_CHECK if drift_check else merged["type"]]
    return {key: value for key, value in merged.items() if key not in unfit}


def _expects_state(stack: Obj) -> bool:
    """The agent goes by its record. This is for when that is lost too, or the Stack ran before there was one."""
    return conditions.holds(stack, runs.TRACKS_RESOURCES) or conditions.holds(stack, runs.STATE_ON_POD)
