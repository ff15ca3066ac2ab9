"""Plans another revision of a Stack, in a Workspace of its own that may only read the state."""

from contextlib import suppress
from dataclasses import dataclass

from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack import render
from ebbtide.controllers.stack.desired import Desired, read_desired
from ebbtide.controllers.stack.sources.revisions import Revision, Unavailable
from ebbtide.kube.conditions import Condition
from ebbtide.kube.errors import ApiError
from ebbtide.resources.fields import check_workspace_name
from ebbtide.resources.kinds import UPDATE, WORKSPACE
from ebbtide.resources.plan.schema import PlanSpec, Preview
from ebbtide.resources.plan.view import PREVIEW_PREFIX, PREVIEWED, PlanView
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.schema import GitSource
from ebbtide.resources.workspace.view import WorkspaceView
from ebbtide.runtime import plan
from ebbtide.runtime.plan import Plan, Write

LIFETIME = 3600


@dataclass(frozen=True)
class Observed:
    now: float
    plan: PlanView
    workspace: WorkspaceView | None = None
    update: UpdateView | None = None
    #: These are read only until the Update is made.
    stack: StackView | None = None
    revision: Revision = ""
    #: Whether a Stack has the name, and so a claim to that Workspace.
    has_namesake: bool = False


def asked_by(found: PlanView) -> Preview | None:
    with suppress(BadInput):
        return PlanSpec.read(found.spec, "spec").preview
    return None


def source_at(stack: StackView, ref: str) -> GitSource | None:
    with suppress(BadInput):
        return (git := read_desired(stack).git) and git.model_copy(update={"ref": ref})
    return None


def decide(observed: Observed) -> Plan:
    found, workspace, update = observed.plan, observed.workspace, observed.update
    if found.is_deleting:
        return Plan()
    if observed.now >= found.created_at + LIFETIME:
        return Plan([plan.delete(found)])
    if found.condition(PREVIEWED):
        is_ours = workspace and workspace.is_owned_by(found) and not workspace.is_deleting
        return Plan([plan.delete(workspace)] if workspace and is_ours else [])
    if observed.has_namesake or any(each and not each.is_owned_by(found) for each in (workspace, update)):
        return _ended(observed, runs.SPEC_INVALID, "metadata.name: a Stack, Workspace or Update has this name")
    if update and update.is_complete:
        return _ended(
            observed, *(runs.SPEC_INVALID, runs.OLD_AGENT) if update.lacks_plan else (update.outcome, update.message)
        )
    if workspace and (stall := workspace.condition("Stalled")) and stall.status:
        return _ended(observed, "WorkspaceFailed", f"{stall.reason}: {stall.message}")
    try:
        return Plan() if update else _start(observed)
    except BadInput as error:
        return _ended(observed, runs.SPEC_INVALID, str(error))


def _start(observed: Observed) -> Plan:
    found, (stack, desired) = observed.plan, _checked(observed)
    if isinstance(observed.revision, Unavailable):
        return _ended(observed, runs.SOURCE_UNAVAILABLE, observed.revision.problem)

    def refused(write: Write, error: ApiError) -> Plan:
        return _ended(observed, "WorkspaceFailed", f"The API server refused the {write.ref.kind.name}: {error}")

    writes = [
        *plan.set_status(found, found.status | {"commit": observed.revision}),
        plan.create(WORKSPACE, render.preview_workspace(found, stack, desired.workspace_at(observed.revision))),
        plan.create(UPDATE, render.preview_update(found, stack, desired.spec)),
    ]
    return Plan(writes, if_refused=refused)


def _checked(observed: Observed) -> tuple[StackView, Desired]:
    found, stack = observed.plan, observed.stack
    asked = PlanSpec.read(found.spec, "spec").preview
    check_workspace_name(found.name)
    if not found.name.startswith(PREVIEW_PREFIX):
        raise BadInput(f"metadata.name: must start with {PREVIEW_PREFIX}")
    if stack is None or stack.is_deleting:
        raise BadInput(f"there is no Stack {asked and asked.stack} in {found.namespace}, or it is being deleted")
    if (desired := read_desired(stack)).git is None:
        raise BadInput("only a Stack that takes its project from git has other revisions")
    return stack, desired


def _ended(observed: Observed, reason: str, message: str) -> Plan:
    ended = Condition(PREVIEWED, reason == runs.SUCCEEDED, reason, message)
    status = observed.plan.with_conditions([ended], observed.now).status
    return Plan(plan.set_status(observed.plan, status), again=True)
