"""A Stack's Updates."""

from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack.render.metadata import child_metadata
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj, compact
from ebbtide.resources import names
from ebbtide.resources.kinds import UPDATE
from ebbtide.resources.stack.schema import StackSpec
from ebbtide.resources.stack.update_names import is_drift_check, is_plan
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update import runs
from ebbtide.resources.update.schema import UpdateSpec
from ebbtide.resources.workspace.view import WorkspaceView

UPDATE_TTL = "24h"
_DRIFT_CHECK = "drift"
# One template serves Updates of every type.
_NOT_FOR = {
    "up": ("remove",),
    "preview": ("remove", "continueOnError"),
    "refresh": ("remove", "continueOnError", "replace"),
    "destroy": ("expectNoChanges", "replace"),
    _DRIFT_CHECK: ("remove", "continueOnError", "expectNoChanges", "replace"),
}


def update(stack: StackView, spec: StackSpec, name: str, runs_in: WorkspaceView, cause: str) -> Obj:
    """It applies the Stack's saved plan, if there is one."""
    asked, saved = update_spec(stack, spec, drift_check=is_drift_check(name)), stack.saved_plan
    guards_refresh = spec.expect_no_refresh_changes and not stack.is_deleting and not is_drift_check(name)
    annotations = {
        names.PINNED_TO: runs_in.pin,
        names.EXPECTS_STATE: "true" if expects_state(stack) else None,
        names.CLAIMED_STATE: stack.granted_state,
        names.ACCEPT: stack.annotations.get(names.ACCEPT),
        names.EXPECTS_NO_REFRESH_CHANGES: "true" if guards_refresh else None,
        names.CAUSE: cause,
        names.PLANS: asked["type"] if is_plan(name) else None,
        names.APPLIES: saved and saved.update,
        names.APPROVED_BY: saved and saved.approved_by,
    }
    if is_plan(name):
        asked["type"] = "preview"
    labels = {names.PENDING_ON: runs_in.name}
    metadata = child_metadata(stack, spec.update_template, labels=labels, annotations=annotations)
    # With the Stack as second owner, the history outlives a reclaimed workspace.
    owners = [runs_in.owner_reference(), stack.owner_reference(controller=False)]
    metadata |= {"name": name, "ownerReferences": owners, "finalizers": [names.STACK_FINALIZER]}
    return UPDATE.new(metadata, spec=asked)


def update_spec(stack: StackView, spec: StackSpec, *, drift_check: bool = False) -> Obj:
    ours = {"workspaceName": stack.name, "stackName": spec.stack}
    base = ours | {"type": "up", "ttlAfterCompleted": UPDATE_TTL, "refresh": spec.refresh}
    destroys = stack.is_deleting and not spec.preview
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


def expects_state(stack: StackView) -> bool:
    """The agent goes by its record. This is for when that is lost too, or the Stack ran before there was one."""
    return stack.holds(runs.TRACKS_RESOURCES) or stack.holds(runs.STATE_ON_POD)
