"""The one place where a Workspace's problem becomes its status, and that of the Updates that wait for it."""

from collections.abc import Sequence

from ebbtide.controllers.workspace import assignment
from ebbtide.controllers.workspace.observed import Observed
from ebbtide.controllers.workspace.pod import rollout
from ebbtide.controllers.workspace.problem import Problem
from ebbtide.kube.conditions import Condition
from ebbtide.resources.workspace.view import ENLARGED, WorkspaceView
from ebbtide.runtime import plan
from ebbtide.runtime.plan import KubeEvent, Plan, Write

_LOOK_FOR_REFUSAL_AFTER = 2


def stall(observed: Observed, workspace: WorkspaceView, reason: str, message: str) -> Plan:
    """A run that has ended still frees the workspace."""
    writes = assignment.assign(observed, workspace, observed.current_run)
    return report(observed, workspace, Problem(reason, message, stalled=True), writes)


def report(
    observed: Observed,
    workspace: WorkspaceView,
    problem: Problem | None,
    after: Sequence[Write] = (),
    also: Sequence[Condition] = (),
) -> Plan:
    """A plan that makes the writes in `after`, and then sets the status."""
    conditions, events = [Condition("Ready", True, "Succeeded")], []
    if problem:
        conditions = [Condition("Ready", False, problem.reason, problem.message)]
    if problem and problem.stalled:
        conditions.append(stalled := Condition("Stalled", True, problem.reason, problem.message))
        if stalled != workspace.condition("Stalled"):
            events.append(KubeEvent(workspace, problem.reason, problem.message, warning=True))
    status = {
        "observedGeneration": workspace.generation,
        "conditions": workspace.conditions_with([*conditions, *also], observed.now, drop=["Stalled", ENLARGED]),
    }
    writes = [*after, *plan.set_status(workspace, status)]
    if problem and not observed.current_run:
        writes += tell_pending(observed, "WorkspaceNotReady", problem.message)
    requeue_at = observed.now + _LOOK_FOR_REFUSAL_AFTER if problem == rollout.NO_POD else None
    return Plan(writes, events, requeue_at=requeue_at, reason=problem.message if problem else "It is ready.")


def tell_pending(observed: Observed, reason: str, message: str) -> list[Write]:
    return [
        write
        for update in observed.pending
        for write in plan.set_status(update, update.status_pending(reason, message, observed.now))
    ]
