"""Decides, from what was read and nothing else, what a Workspace needs now."""

from dataclasses import replace

from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import Requests
from ebbtide.controllers.workspace import access, ownership, pod, resizing, rollout, status, turns
from ebbtide.controllers.workspace.health import Problem
from ebbtide.controllers.workspace.observe import Seen
from ebbtide.controllers.workspace.settings import WorkspaceSettings
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import POD, ROLE, SECRET, SERVICE, STATEFUL_SET, Kind
from ebbtide.kube.objects import Obj, is_deleting, is_observed
from ebbtide.kube.view import View
from ebbtide.pods.specs import declared_risk
from ebbtide.resources import names
from ebbtide.resources.fields import check_workspace_name
from ebbtide.resources.kinds import WORKSPACE
from ebbtide.resources.update import runs
from ebbtide.resources.update.schema import RunAnnotations
from ebbtide.resources.workspace.schema import check_spec
from ebbtide.runtime import children, plan
from ebbtide.runtime.plan import KubeEvent, Plan, Write


def decide(seen: Seen, settings: WorkspaceSettings) -> Plan:
    if endings := turns.endings(seen):
        return Plan(endings, again=True)
    if seen.workspace and (deleted := turns.deleted_run(seen)):
        # Nothing is changed, so that the run keeps its rights and its pod. The new status wakes an idle agent.
        return status.report(seen, seen.workspace, Problem(runs.DELETED, f"Waiting for the run of {deleted} to end."))
    if (workspace := seen.workspace) is None:
        told = turns.tell_waiting(seen, "WorkspaceNotFound", "The Workspace does not exist.")
        return Plan([*ownership.let_go(seen), *told])
    if is_deleting(workspace):
        if run := turns.holder(seen):
            return status.report(
                seen, workspace, Problem("Deleting", "Waiting for the run to end."), _parts(seen, workspace, run)
            )
        return Plan([*ownership.let_go(seen), *turns.record(seen, workspace, None)])
    if ownership.inherited(seen, workspace) and is_observed(workspace) and not any(map(runs.is_waiting, seen.updates)):
        return Plan()  # The Pulumi operator's pod stays until ours is needed.
    try:
        check_workspace_name(workspace["metadata"]["name"])
        check_spec(workspace.get("spec", {}), "spec")
        RunAnnotations.of(workspace)
        template = resizing.at_creation(pod.template(workspace, settings), workspace, settings.default_requests)
    except BadInput as error:
        return status.stall(seen, workspace, runs.SPEC_INVALID, str(error))
    live, holds_state = seen.children.get(STATEFUL_SET), turns.holds_state(seen)
    if live and holds_state and pod.as_asked(workspace, live, settings) and rollout.agent_can_do(seen, live):
        template = live["spec"]["template"]  # An upgrade of ours waits until the pod may go.

    def refused(write: Write, error: ApiError) -> Plan:
        message = f"The API server refused to {write.verb} the {write.ref.kind.name}: {error}"
        if write.verb == "resize":  # A run at the wrong size is better than none.
            unsized = _build(replace(seen, can_resize=None), workspace, template, settings.default_requests)
            warning = KubeEvent(View(workspace, WORKSPACE), "ResizeRefused", message, warning=True)
            return replace(unsized, events=[*unsized.events, warning], if_refused=refused)
        return status.stall(seen, workspace, "Forbidden" if error.code == 403 else runs.SPEC_INVALID, message)

    return replace(_build(seen, workspace, template, settings.default_requests), if_refused=refused)


def _build(seen: Seen, workspace: Obj, template: Obj, idle: Requests) -> Plan:
    for kind, child in seen.children.items():
        if children.is_foreign(
            View(child, kind), View(workspace, WORKSPACE), names.WORKSPACE_LABEL
        ) and kind in _wanted(workspace, template):
            message = f"{kind.ref_to(child)} exists, and is not this Workspace's."
            return status.stall(seen, workspace, "NameConflict", message)
    inherited = ownership.inherited(seen, workspace)
    if STATEFUL_SET in inherited and (risk := declared_risk(workspace.get("spec", {}))):
        return status.stall(seen, workspace, runs.STATE_AT_RISK, f"{risk.message} {runs.INHERITED_REMEDY}")
    replaced = [plan.delete(View(child, kind)) for kind, child in inherited.items()]
    if first := [*ownership.clear_leftovers(seen, workspace), *replaced] or resizing.plan_next_pod(seen, workspace):
        return Plan(first, again=True)

    run, live = turns.holder(seen), seen.children.get(STATEFUL_SET)
    problem = rollout.problem(seen, template, busy=run is not None)
    blanks, resize = [], resizing.Step()
    if run is None and problem is None:
        upcoming = turns.next_in_line(seen)
        resize = resizing.step(seen, workspace, idle, run_is_next=upcoming is not None)
        if run := None if resize.holds_back else upcoming:
            blanks = [plan.create(SECRET, secret) for secret in access.blank_secrets(workspace, run)]
    wanted = _wanted(workspace, template, run)
    if live and not blanks and (run or (turns.holds_state(seen) and not rollout.has_template(live, template))):
        # A new template would replace the pod, and with it the run or the state.
        wanted = access.grants(workspace, live["spec"]["template"]["spec"], run)
    writes = [
        w
        for kind, child in wanted.items()
        for w in children.ensure(kind, child, View(seen.children[kind], kind) if kind in seen.children else None)
    ]
    if not (writes or run or turns.holds_state(seen)) and seen.pod and rollout.is_stuck(seen.pod, live, template):
        writes = [plan.delete(View(seen.pod, POD))]
    if run:
        blanks += [plan.create(SECRET, part) for part in access.blank_parts(workspace, run, seen.children.get(ROLE))]
    # A shrink comes before the assignment is cleared, as that is what says that a run has just ended.
    writes = [*resize.writes, *blanks, *writes, *turns.record(seen, workspace, run)]
    reported = status.report(seen, workspace, problem, writes, resizing.facts(resize))
    return replace(
        reported, requeue_at=reported.requeue_at or resize.shrink_at, again=resize.holds_back and bool(resize.writes)
    )


def _parts(seen: Seen, workspace: Obj, run: Obj) -> list[Write]:
    """What a run needs to save a state that has grown."""
    role, live = seen.children.get(ROLE), seen.children.get(STATEFUL_SET)
    if not (live and (blanks := access.blank_parts(workspace, run, role))):
        return []
    wider = access.grants(workspace, live["spec"]["template"]["spec"], run)[ROLE]
    return [
        *(plan.create(SECRET, blank) for blank in blanks),
        *children.ensure(ROLE, wider, View(role, ROLE) if role else None),
    ]


def _wanted(workspace: Obj, template: Obj, run: Obj | None = None) -> dict[Kind, Obj]:
    workload = {SERVICE: pod.service(workspace), STATEFUL_SET: pod.stateful_set(workspace, template)}
    return access.grants(workspace, template["spec"], run) | workload
