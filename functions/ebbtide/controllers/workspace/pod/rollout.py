"""Whether the pod is the one that the Workspace asks for, and what stands in the way."""

from ebbtide.controllers.workspace.observed import Observed
from ebbtide.controllers.workspace.pod import health
from ebbtide.controllers.workspace.pod.view import Template
from ebbtide.controllers.workspace.problem import Problem
from ebbtide.resources.update import runs
from ebbtide.runtime import children, plan
from ebbtide.runtime.plan import Write

NO_POD = Problem("WaitingForReplicas", "The StatefulSet has yet to make the pod.")
_NOT_OBSERVED = Problem("WaitingForReplicas", "")
_REPLACING = Problem("RollingUpdate", "The pod is being replaced.")


def problem(observed: Observed, template: Template) -> Problem | None:
    pod, live = observed.pod, observed.children.stateful_set
    is_current = live is not None and live.has_template(template) and live.is_observed
    if pod is None or live is None or children.is_leftover(pod, live):
        if not is_current:  # Its controller has yet to see the StatefulSet, which will be an event.
            return _NOT_OBSERVED
        return Problem("FailedCreate", observed.pod_refusal, stalled=True) if observed.pod_refusal else NO_POD
    if pod.revision == template.revision:
        # Until the StatefulSet is as we want it and knows so, it might replace this pod under a run.
        is_steady = is_current and live.replicas == 1
        return health.problem_of(pod) or (None if is_steady or observed.current_run else _REPLACING)
    if observed.current_run:
        return Problem("RollingUpdate", "The pod is replaced once its run has ended.")
    if observed.pod_holds_state:
        message = (
            f"The new spec needs a new pod, but {pod.name} has the only copy of the state. "
            "Undo the change, or copy the state out and delete the pod."
        )
        return Problem(runs.STATE_AT_RISK, message, stalled=True)
    return _REPLACING


def delete_stuck_pod(observed: Observed, template: Template) -> list[Write]:
    """Some Kubernetes releases wait for an outdated pod to be ready before they replace it."""
    pod, live = observed.pod, observed.children.stateful_set
    if pod is None or live is None or not pod.is_owned_by(live) or observed.pod_holds_state:
        return []
    is_outdated = live.is_observed and pod.revision != template.revision
    return [plan.delete(pod)] if is_outdated and not pod.is_ready and not pod.is_deleting else []
