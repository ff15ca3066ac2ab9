"""The one place where a Workspace's problems become its status."""

from collections.abc import Sequence

from ebbtide.controllers.workspace import resizing, rollout, turns
from ebbtide.controllers.workspace.health import Problem
from ebbtide.controllers.workspace.observe import Seen
from ebbtide.kube import conditions
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import Obj
from ebbtide.kube.view import View
from ebbtide.resources.kinds import WORKSPACE
from ebbtide.runtime import plan
from ebbtide.runtime.plan import KubeEvent, Plan, Write

_LOOK_FOR_REFUSAL_AFTER = 2


def stall(seen: Seen, workspace: Obj, reason: str, message: str) -> Plan:
    release = turns.record(seen, workspace, turns.holder(seen))
    return report(seen, workspace, Problem(reason, message, stalled=True), release)


def report(
    seen: Seen, workspace: Obj, problem: Problem | None, writes: Sequence[Write] = (), facts: Sequence[Condition] = ()
) -> Plan:
    states, notices, told = [Condition("Ready", True, "Succeeded")], [], []
    if problem:
        states = [Condition("Ready", False, problem.reason, problem.message)]
        told = [] if turns.holder(seen) else turns.tell_waiting(seen, "WorkspaceNotReady", problem.message)
    if problem and problem.stalled:
        states.append(stalled := Condition("Stalled", True, problem.reason, problem.message))
        if stalled != conditions.find(workspace, "Stalled"):
            notices.append(KubeEvent(View(workspace, WORKSPACE), problem.reason, problem.message, warning=True))
    status = {
        "observedGeneration": workspace["metadata"]["generation"],
        "conditions": conditions.merged(workspace, [*states, *facts], seen.now, drop=["Stalled", resizing.ENLARGED]),
    }
    requeue_at = seen.now + _LOOK_FOR_REFUSAL_AFTER if problem == rollout.NO_POD else None
    return Plan([*writes, *plan.set_status(View(workspace, WORKSPACE), status), *told], notices, requeue_at=requeue_at)
