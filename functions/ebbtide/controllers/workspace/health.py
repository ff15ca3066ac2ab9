"""Why a pod is not ready, and whether the container behind a run has died."""

from typing import NamedTuple

from ebbtide.kube import conditions
from ebbtide.kube.objects import Obj, dig, is_deleting
from ebbtide.pods import oom, specs
from ebbtide.resources import names
from ebbtide.resources.update import runs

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


class Problem(NamedTuple):
    reason: str
    message: str
    #: Whether it takes a person to fix.
    stalled: bool = False


def problem_of(pod: Obj) -> Problem | None:
    if is_deleting(pod):
        return Problem("RollingUpdate", "The pod is stopping.")
    if conditions.holds(pod, "Ready"):
        return None
    for container in _containers(pod):
        waiting = dig(container, "state", "waiting") or {}
        if waiting.get("reason") in _BROKEN:
            ended = dig(container, "lastState", "terminated")
            detail = f"it {_ending(ended)}" if ended else waiting.get("message", waiting["reason"])
            return Problem(waiting["reason"], f"Container {container['name']} cannot run: {detail}", stalled=True)
    if (scheduled := conditions.find(pod, "PodScheduled")) and not scheduled.status:
        return Problem(scheduled.reason or "Unschedulable", f"The pod cannot be scheduled: {scheduled.message}")
    if dig(pod, "status", "phase") == "Failed":
        return Problem("PodFailed", f"The pod failed: {_failure(pod)}")
    if _containers(pod):
        return Problem("WaitingForReplicas", "The pod's containers are starting.")
    return Problem("WaitingForReplicas", "The pod is waiting for a node.")


def cause_of_death(update: Obj, pod: Obj | None) -> str | None:
    """Why a running Update can have no agent behind it any more, if that is certain."""
    if pod is None or not runs.claimed_by(update, pod["metadata"]["uid"]):
        return "The workspace's pod went away during the run."
    if shortage := _lack_of_memory(update, pod):
        return shortage
    if dig(pod, "status", "phase") == "Failed":
        return f"The workspace's pod failed during the run: {_failure(pod)}"
    if ended := _death_during(update, pod):
        return f"{_CONTAINER} {_ending(ended)} during the run."
    return None


def reason_of_death(update: Obj, pod: Obj | None) -> str:
    """For an Update that has a `cause_of_death`."""
    starved = pod and runs.claimed_by(update, pod["metadata"]["uid"]) and _lack_of_memory(update, pod)
    return runs.OUT_OF_MEMORY if starved else runs.ABORTED


def _lack_of_memory(update: Obj, pod: Obj) -> str | None:
    if dig(pod, "status", "reason") == "Evicted":
        return oom.explain("The workspace's pod", None) if "low on resource: memory" in _failure(pod) else None
    ended = _death_during(update, pod) or {}
    # A runtime may go on saying OOMKilled of a container that once lost a process, however it ends later.
    killed = ended.get("exitCode") == _KILLED
    if killed and (ended.get("reason") == "OOMKilled" or ended.get("message") == oom.LAST_WORDS):
        limit = dig(specs.main_container(pod.get("spec")), "resources", "limits", "memory")
        limit = limit or dig(pod, "spec", "resources", "limits", "memory")
        return f"{oom.explain(_CONTAINER, limit)} It {_ending(ended)}."
    return None


def _death_during(update: Obj, pod: Obj) -> Obj | None:
    main = next((c for c in _containers(pod) if c["name"] == names.MAIN_CONTAINER), None)
    ended = dig(main, "state", "terminated") or dig(main, "lastState", "terminated")
    # Both times come from the node's clock. A tie within one second is left to the restarted agent.
    return ended if ended and (ended.get("finishedAt") or "") > update["status"].get("startTime", "") else None


def _containers(pod: Obj) -> list[Obj]:
    return [*(dig(pod, "status", "initContainerStatuses") or ()), *(dig(pod, "status", "containerStatuses") or ())]


def _ending(terminated: Obj) -> str:
    return f"ended with exit code {terminated.get('exitCode')} ({terminated.get('reason', 'Error')})"


def _failure(pod: Obj) -> str:
    return f"{pod['status'].get('reason', '')} {pod['status'].get('message', '')}".strip()
