"""Decides, from what was read and nothing else, what a Workspace needs now."""

from collections.abc import Sequence
from dataclasses import replace

from ebbtide.api import conditions, names, pods, runs
from ebbtide.api.conditions import Condition
from ebbtide.api.errors import BadInput
from ebbtide.api.kinds import POD, SECRET, SERVICE, STATEFUL_SET, WORKSPACE, Kind
from ebbtide.api.model import check_workspace_name
from ebbtide.api.objects import Obj, annotation, dig, is_deleting, is_observed
from ebbtide.api.requests import Requests
from ebbtide.api.update import RunAnnotations
from ebbtide.api.workspace import check_spec
from ebbtide.concerns.workspace import access, health, pod, resizing, turns
from ebbtide.concerns.workspace.health import Problem
from ebbtide.concerns.workspace.observe import Seen
from ebbtide.runtime import children, plan
from ebbtide.runtime.kube import ApiError
from ebbtide.runtime.plan import Notice, Plan, Write
from ebbtide.runtime.settings import Settings

_LOOK_FOR_REFUSAL_AFTER = 2
_UNSEEN = Problem("WaitingForReplicas", "")
_NO_POD = Problem("WaitingForReplicas", "The StatefulSet has yet to make the pod.")
_REPLACING = Problem("RollingUpdate", "The pod is being replaced.")


def decide(seen: Seen, settings: Settings) -> Plan:
    if endings := turns.endings(seen):
        return Plan(endings, again=True)
    if (workspace := seen.workspace) is None:
        return Plan([*_let_go(seen), *turns.tell_waiting(seen, "WorkspaceNotFound", "The Workspace does not exist.")])
    if is_deleting(workspace):
        if turns.holder(seen):
            return _report(seen, workspace, Problem("Deleting", "Waiting for the run to end."))
        return Plan([*_let_go(seen), *turns.record(seen, workspace, None)])
    if _inherited(seen, workspace) and is_observed(workspace) and not any(map(runs.is_waiting, seen.updates)):
        return Plan()  # The Pulumi operator's pod stays until ours is needed.
    try:
        check_workspace_name(workspace["metadata"]["name"])
        check_spec(workspace.get("spec", {}), "spec")
        RunAnnotations.of(workspace)
        template = resizing.at_creation(pod.template(workspace, settings), workspace, settings.default_requests)
    except BadInput as error:
        return _stall(seen, workspace, runs.SPEC_INVALID, str(error))
    live = seen.children.get(STATEFUL_SET)
    if live and turns.holds_state(seen) and pod.as_asked(workspace, live, settings) and _agent_can_do(seen, live):
        template = live["spec"]["template"]  # An upgrade of ours waits until the pod may go.

    def refused(write: Write, error: ApiError) -> Plan:
        message = f"The API server refused to {write.verb} the {write.ref.kind.name}: {error}"
        if write.verb == "resize":  # A run at the wrong size is better than none.
            unsized = _build(replace(seen, can_resize=None), workspace, template, settings.default_requests)
            warning = Notice(WORKSPACE, workspace, "ResizeRefused", message, warning=True)
            return replace(unsized, notices=[*unsized.notices, warning], if_refused=refused)
        return _stall(seen, workspace, "Forbidden" if error.code == 403 else runs.SPEC_INVALID, message)

    return replace(_build(seen, workspace, template, settings.default_requests), if_refused=refused)


def _build(seen: Seen, workspace: Obj, template: Obj, idle: Requests) -> Plan:
    name = workspace["metadata"]["name"]
    for kind, child in seen.children.items():
        if children.is_foreign(child, WORKSPACE, name, names.WORKSPACE_LABEL) and kind in _wanted(workspace, template):
            return _stall(seen, workspace, "NameConflict", f"{kind.ref_to(child)} exists, and is not this Workspace's.")
    inherited = _inherited(seen, workspace)
    if STATEFUL_SET in inherited and (risk := runs.declared_risk(workspace.get("spec", {}))):
        return _stall(seen, workspace, runs.STATE_AT_RISK, f"{risk.message} {runs.INHERITED_REMEDY}")
    replaced = [plan.delete(kind, child) for kind, child in inherited.items()]
    if first := [*_clear_leftovers(seen, workspace), *replaced] or resizing.plan_next_pod(seen, workspace):
        return Plan(first, again=True)

    run, live = turns.holder(seen), seen.children.get(STATEFUL_SET)
    problem = _problem(seen, template, busy=run is not None)
    blanks, resize = [], resizing.Step()
    if run is None and problem is None:
        upcoming = turns.next_in_line(seen)
        resize = resizing.step(seen, workspace, idle, run_is_next=upcoming is not None)
        if run := None if resize.holds_back else upcoming:
            blanks = [plan.create(SECRET, secret) for secret in access.blank_secrets(workspace, run)]
    wanted = _wanted(workspace, template, run)
    if live and not blanks and (run or (turns.holds_state(seen) and _revision(template) != _live_revision(live))):
        # A new template would replace the pod, and with it the run or the state.
        wanted = access.grants(workspace, live["spec"]["template"]["spec"], run)
    writes = [w for kind, child in wanted.items() for w in children.ensure(kind, child, seen.children.get(kind))]
    if not writes and seen.pod and _is_stuck(seen.pod, live, template) and not turns.holds_state(seen) and not run:
        writes = [plan.delete(POD, seen.pod)]
    # A shrink comes before the assignment is cleared, as that is what says that a run has just ended.
    writes = [*resize.writes, *blanks, *writes, *turns.record(seen, workspace, run)]
    reported = _report(seen, workspace, problem, writes, resizing.facts(resize))
    return replace(
        reported, wake_at=reported.wake_at or resize.shrink_at, again=resize.holds_back and bool(resize.writes)
    )


def _agent_can_do(seen: Seen, live: Obj) -> bool:
    """An agent from before `bootstrap` would ignore what narrows a run."""
    if pods.main_container(live["spec"]["template"]["spec"]).get("command") != ["ebbtide-agent"]:
        return True
    return not any(
        dig(update, "spec", "target")
        or dig(update, "spec", "expectNoChanges")
        or annotation(update, names.EXPECTS_NO_REFRESH_CHANGES)
        for update in filter(runs.is_waiting, seen.updates)
    )


def _wanted(workspace: Obj, template: Obj, run: Obj | None = None) -> dict[Kind, Obj]:
    workload = {SERVICE: pod.service(workspace), STATEFUL_SET: pod.stateful_set(workspace, template)}
    return access.grants(workspace, template["spec"], run) | workload


def _problem(seen: Seen, template: Obj, *, busy: bool) -> Problem | None:
    live = seen.children.get(STATEFUL_SET)
    if seen.pod is None or live is None or children.is_leftover(seen.pod, STATEFUL_SET, live):
        current = live is not None and _live_revision(live) == _revision(template) and is_observed(live)
        if not current:  # Its controller has yet to see the StatefulSet, which will be an event.
            return _UNSEEN
        return Problem("FailedCreate", seen.pod_refusal, stalled=True) if seen.pod_refusal else _NO_POD
    if _revision(seen.pod) == _revision(template):
        # Until the StatefulSet is as we want it and knows so, it might replace this pod under a run.
        steady = _live_revision(live) == _revision(template) and is_observed(live) and live["spec"]["replicas"] == 1
        return health.problem_of(seen.pod) or (None if steady or busy else _REPLACING)
    if busy:
        return Problem("RollingUpdate", "The pod is replaced once its run has ended.")
    if turns.holds_state(seen):
        message = (
            f"The new spec needs a new pod, but {seen.pod['metadata']['name']} has the only copy of the state. "
            "Undo the change, or copy the state out and delete the pod."
        )
        return Problem(runs.STATE_AT_RISK, message, stalled=True)
    return _REPLACING


def _is_stuck(found: Obj, live: Obj | None, template: Obj) -> bool:
    """Some Kubernetes releases wait for an outdated pod to be ready before they replace it."""
    ours = live is not None and (STATEFUL_SET.owner_of(found) or {}).get("uid") == live["metadata"]["uid"]
    outdated = live is not None and is_observed(live) and _revision(found) != _revision(template)
    return ours and outdated and not is_deleting(found) and not conditions.holds(found, "Ready")


def _inherited(seen: Seen, workspace: Obj) -> dict[Kind, Obj]:
    return {
        kind: child
        for kind, child in seen.children.items()
        if children.is_inherited(child)
        and not is_deleting(child)
        and (WORKSPACE.owner_of(child) or {}).get("uid") == workspace["metadata"]["uid"]
    }


def _clear_leftovers(seen: Seen, workspace: Obj) -> list[Write]:
    """Adopting an earlier Workspace's children would race with the garbage collector."""
    return [
        write
        for kind, child in seen.children.items()
        if children.is_leftover(child, WORKSPACE, workspace)
        for write in plan.drop_finalizer(kind, child, names.RUN_FINALIZER)
        or ([] if is_deleting(child) else [plan.delete(kind, child)])
    ]


def _let_go(seen: Seen) -> list[Write]:
    if any(map(runs.is_running, seen.updates)):
        return []
    return [w for kind in access.KINDS for w in plan.drop_finalizer(kind, seen.children.get(kind), names.RUN_FINALIZER)]


def _stall(seen: Seen, workspace: Obj, reason: str, message: str) -> Plan:
    release = turns.record(seen, workspace, turns.holder(seen))
    return _report(seen, workspace, Problem(reason, message, stalled=True), release)


def _report(
    seen: Seen, workspace: Obj, problem: Problem | None, writes: Sequence[Write] = (), facts: Sequence[Condition] = ()
) -> Plan:
    states, notices, told = [Condition("Ready", True, "Succeeded")], [], []
    if problem:
        states = [Condition("Ready", False, problem.reason, problem.message)]
        told = [] if turns.holder(seen) else turns.tell_waiting(seen, "WorkspaceNotReady", problem.message)
    if problem and problem.stalled:
        states.append(stalled := Condition("Stalled", True, problem.reason, problem.message))
        if stalled != conditions.find(workspace, "Stalled"):
            notices.append(Notice(WORKSPACE, workspace, problem.reason, problem.message, warning=True))
    status = {
        "observedGeneration": workspace["metadata"]["generation"],
        "conditions": conditions.merged(workspace, [*states, *facts], seen.now, drop=["Stalled", resizing.ENLARGED]),
    }
    wake_at = seen.now + _LOOK_FOR_REFUSAL_AFTER if problem == _NO_POD else None
    return Plan([*writes, *plan.set_status(WORKSPACE, workspace, status), *told], notices, wake_at=wake_at)


def _revision(pod_or_template: Obj) -> str | None:
    return annotation(pod_or_template, names.REVISION_HASH)


def _live_revision(stateful_set: Obj) -> str | None:
    return _revision(stateful_set["spec"]["template"])
