"""Why a pod is not ready, and whether the agent behind a run has died."""

from typing import NamedTuple

from ebbtide.controllers.workspace.pod.view import PodView, Termination
from ebbtide.controllers.workspace.problem import Problem
from ebbtide.pods import oom
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView

_BROKEN = {
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "RunContainerError",
}
_KILLED = 137
_CONTAINER = "The workspace's container"


class Death(NamedTuple):
    reason: str
    message: str


def problem_of(pod: PodView) -> Problem | None:
    if pod.is_deleting:
        return Problem("RollingUpdate", "The pod is stopping.")
    if pod.is_ready:
        return None
    for container in pod.containers:
        if (reason := container.waiting_reason) in _BROKEN:
            ended = container.last_termination
            detail = f"it {_describe(ended)}" if ended else container.waiting_message or reason
            return Problem(reason, f"Container {container.name} cannot run: {detail}", stalled=True)
    if why := pod.unschedulable:
        return Problem(why.reason or "Unschedulable", f"The pod cannot be scheduled: {why.message}")
    if pod.has_failed:
        return Problem("PodFailed", f"The pod failed: {pod.failure}")
    if pod.containers:
        return Problem("WaitingForReplicas", "The pod's containers are starting.")
    return Problem("WaitingForReplicas", "The pod is waiting for a node.")


def death_of_agent(update: UpdateView, pod: PodView | None) -> Death | None:
    """Why a running Update can have no agent behind it any more, if that is certain."""
    if pod is None or update.claim is None or update.claim.pod_uid != pod.uid:
        return Death(runs.ABORTED, "The workspace's pod went away during the run.")
    ended = _termination_during(update, pod)
    if shortage := _lack_of_memory(pod, ended):
        return Death(runs.OUT_OF_MEMORY, shortage)
    if pod.has_failed:
        return Death(runs.ABORTED, f"The workspace's pod failed during the run: {pod.failure}")
    return Death(runs.ABORTED, f"{_CONTAINER} {_describe(ended)} during the run.") if ended else None


def _termination_during(update: UpdateView, pod: PodView) -> Termination | None:
    ended = (main.termination or main.last_termination) if (main := pod.main) else None
    # Both times come from the node's clock. A tie within one second is left to the restarted agent.
    return ended if ended and ended.finished_at > (update.started_at or 0) else None


def _lack_of_memory(pod: PodView, ended: Termination | None) -> str | None:
    if pod.was_evicted:  # Only the kubelet's message says for what.
        return oom.explain("The workspace's pod", None) if "low on resource: memory" in pod.failure else None
    # A runtime may go on saying OOMKilled of a container that once lost a process, however it ends later.
    if ended and ended.exit_code == _KILLED and (ended.reason == "OOMKilled" or ended.message == oom.LAST_WORDS):
        return f"{oom.explain(_CONTAINER, pod.memory_limit)} It {_describe(ended)}."
    return None


def _describe(ended: Termination) -> str:
    return f"ended with exit code {ended.exit_code} ({ended.reason})"
