"""Decides, from what was read and nothing else, what a Workspace needs now."""

from dataclasses import replace

from ebbtide import takeover
from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import Requests
from ebbtide.controllers.workspace import assignment, ownership, rbac, status
from ebbtide.controllers.workspace.observed import Observed
from ebbtide.controllers.workspace.pod import resizing, rollout, workload
from ebbtide.controllers.workspace.pod.template import build_template
from ebbtide.controllers.workspace.pod.view import Template
from ebbtide.controllers.workspace.problem import Problem
from ebbtide.controllers.workspace.settings import WorkspaceSettings
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import ROLE, Kind
from ebbtide.kube.objects import Obj
from ebbtide.resources import names
from ebbtide.resources.fields import check_workspace_name
from ebbtide.resources.update import runs
from ebbtide.resources.update.schema import RunAnnotations
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.schema import check_spec
from ebbtide.resources.workspace.view import WorkspaceView
from ebbtide.runtime import children, plan
from ebbtide.runtime.plan import KubeEvent, Plan, Write

#: For this long, a new Workspace whose pod is on its way has no status.
QUIET_START = 30


def decide(observed: Observed, settings: WorkspaceSettings) -> Plan:
    if endings := assignment.end_runs(observed):
        return Plan(endings, again=True, reason="A run can no longer end by itself.")
    if (workspace := observed.workspace) is None:
        told = status.tell_pending(observed, "WorkspaceNotFound", "The Workspace does not exist.")
        return Plan([*ownership.release(observed), *told], reason="There is no such Workspace.")
    if deleted := observed.deleted_run:
        # Nothing is changed, so that the run keeps its rights and its pod. The new status wakes an idle agent.
        return status.report(observed, workspace, Problem(runs.DELETED, f"Waiting for the run of {deleted} to end."))
    if workspace.is_deleting:
        return _finalize(observed, workspace)
    if ownership.inherited(observed, workspace) and workspace.is_observed and not observed.pending:
        return Plan()  # The Pulumi operator's pod stays until ours is needed.
    try:
        template = _template(observed, workspace, settings)
    except BadInput as error:
        return status.stall(observed, workspace, runs.SPEC_INVALID, str(error))

    def if_refused(write: Write, error: ApiError) -> Plan:
        message = write.refusal(error)
        if write.verb == "resize":  # A run at the wrong size is better than none.
            unsized = _converge(replace(observed, can_resize=None), workspace, template, settings.default_requests)
            warning = KubeEvent(workspace, "ResizeRefused", message, warning=True)
            return replace(unsized, events=[*unsized.events, warning], if_refused=if_refused)
        return status.stall(observed, workspace, "Forbidden" if error.code == 403 else runs.SPEC_INVALID, message)

    decided = _make_way(observed, workspace, template)
    return replace(
        decided or _converge(observed, workspace, template, settings.default_requests), if_refused=if_refused
    )


def _finalize(observed: Observed, workspace: WorkspaceView) -> Plan:
    if (run := observed.current_run) is None:
        return Plan(
            [*ownership.release(observed), *assignment.assign(observed, workspace, None)], reason="It is deleted."
        )
    # The run may still need more Secrets, to save a state that has grown.
    role, live, writes = observed.children.role, observed.children.stateful_set, []
    if live and (parts := rbac.create_parts(workspace, run, role)):
        writes = [*parts, *children.ensure(ROLE, rbac.manifests(workspace, live.template, run)[ROLE], role)]
    return status.report(observed, workspace, Problem("Deleting", "Waiting for the run to end."), writes)


def _template(observed: Observed, workspace: WorkspaceView, settings: WorkspaceSettings) -> Template:
    """What the pod should be. Raises BadInput, naming the field."""
    check_workspace_name(workspace.name)
    check_spec(workspace.spec, "spec")
    RunAnnotations.of(workspace.raw)
    template = resizing.at_creation(build_template(workspace, settings), workspace, settings.default_requests)
    live = observed.children.stateful_set
    if live and observed.pod_holds_state and workload.is_made_from(live, workspace):
        return live.template  # An upgrade of ours waits until the pod may go.
    return template


def _make_way(observed: Observed, workspace: WorkspaceView, template: Template) -> Plan | None:
    """What must happen before any child is applied."""
    wanted = _manifests(workspace, template, None)
    for child in observed.children:
        if child.kind in wanted and children.is_foreign(child, workspace, names.WORKSPACE_LABEL):
            return status.stall(
                observed, workspace, "NameConflict", f"{child.ref} exists, and is not this Workspace's."
            )
    inherited = ownership.inherited(observed, workspace)
    if observed.children.stateful_set in inherited and (risk := takeover.state_at_risk(workspace)):
        return status.stall(observed, workspace, runs.STATE_AT_RISK, risk)
    removals = [*ownership.clear_leftovers(observed, workspace), *map(plan.delete, inherited)]
    writes = removals or resizing.plan_next_pod(observed, workspace)
    return Plan(writes, again=True) if writes else None


def _converge(observed: Observed, workspace: WorkspaceView, template: Template, idle: Requests) -> Plan:
    """Brings the children and the pod's size up to date, and starts the next run if the pod is free."""
    problem = rollout.problem(observed, template)
    run, resize, secrets = observed.current_run, resizing.Step(), []
    if run is None and problem is None:
        upcoming = assignment.next_run(observed, workspace)
        resize = resizing.step(observed, workspace, idle, run_is_next=upcoming is not None)
        if upcoming and not resize.holds_back:
            run, secrets = upcoming, rbac.create_blanks(workspace, upcoming, observed.state_secrets)
    if run:
        secrets += rbac.create_parts(workspace, run, observed.children.role)
    writes = [
        # A shrink comes before the assignment is cleared, as that is what says that a run has just ended.
        *resize.writes,
        *secrets,
        *_apply_children(observed, workspace, template, run),
        *assignment.assign(observed, workspace, run),
    ]
    if _is_starting_well(observed, workspace, problem):
        return Plan(writes, reason="Its pod is on its way.")
    reported = status.report(observed, workspace, problem, writes, resize.conditions)
    again = resize.holds_back and bool(resize.writes)
    return replace(reported, requeue_at=reported.requeue_at or resize.shrink_at, again=again)


def _is_starting_well(observed: Observed, workspace: WorkspaceView, problem: Problem | None) -> bool:
    """Each stage of an ordinary start would cost a write, and another to the Stack."""
    is_ordinary = problem is not None and problem.reason == rollout.NO_POD.reason and problem != rollout.NO_POD
    return is_ordinary and not workspace.status and observed.now < workspace.created_at + QUIET_START


def _apply_children(
    observed: Observed, workspace: WorkspaceView, template: Template, run: UpdateView | None
) -> list[Write]:
    live = observed.children.stateful_set
    if live and (observed.current_run or (observed.pod_holds_state and not live.has_template(template))):
        # A new template would replace the pod, and with it the run or the state.
        wanted = rbac.manifests(workspace, live.template, run)
    else:
        wanted = _manifests(workspace, template, run)
    writes = []
    for kind, manifest in wanted.items():
        writes += children.ensure(kind, manifest, observed.children.of_kind(kind))
    return writes if writes or run else rollout.delete_stuck_pod(observed, template)


def _manifests(workspace: WorkspaceView, template: Template, run: UpdateView | None) -> dict[Kind, Obj]:
    """Rights first, so that a pod never starts without them."""
    return rbac.manifests(workspace, template, run) | workload.manifests(workspace, template)
