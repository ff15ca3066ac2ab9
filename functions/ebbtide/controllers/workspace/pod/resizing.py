"""The pod's requests: high for a run, and the idle defaults between runs.

A new pod is made at the size of a run, so that it is scheduled where that fits, and is then resized in place. Where
that cannot be done, a record on the Workspace changes the pod's template, so the usual care for runs and state applies.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ebbtide.common.quantities import Requests, parse_quantity
from ebbtide.controllers.workspace.observed import Observed
from ebbtide.controllers.workspace.pod import size
from ebbtide.controllers.workspace.pod.view import PodView, Template
from ebbtide.kube.conditions import Condition
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj, digest
from ebbtide.pods import requests
from ebbtide.resources import names
from ebbtide.resources.workspace.view import ENLARGED, WorkspaceView
from ebbtide.runtime import children
from ebbtide.runtime.plan import Write

# A new pod's first Update is a moment behind it.
_FIRST_RUN_TIMEOUT = 60


class Step(NamedTuple):
    writes: Sequence[Write] = ()
    #: Whether the next run must wait.
    holds_back: bool = False
    #: When to shrink a pod that has had no run.
    shrink_at: float | None = None

    @property
    def conditions(self) -> list[Condition]:
        """They let a resync find a pod whose timer was lost."""
        enlarged = Condition(ENLARGED, True, "AwaitingRun", "The pod has the requests of a run.")
        return [enlarged] if self.shrink_at else []


def at_creation(template: Template, workspace: WorkspaceView, idle: Requests) -> Template:
    if (record := workspace.annotations.get(names.POD_SIZE)) is None:
        return template
    revised = {"metadata": {"annotations": {names.REVISION_HASH: digest(template.revision, record)}}}
    return Template(
        merge(template.manifest, revised | _patch(_within_bounds(size.recorded(workspace), workspace, idle)))
    )


def plan_next_pod(observed: Observed, workspace: WorkspaceView) -> list[Write]:
    """Records the size at which pods are made, unless that would needlessly replace the present one."""
    wanted, recorded = requests.for_runs(workspace), size.recorded(workspace)
    if recorded and observed.pod_refusal:  # As by a quota. A run at the idle size is better than none.
        return [size.record_refusal(workspace, recorded)]
    if wanted == recorded or observed.current_run or not _may_replace(observed, workspace):
        return []
    has_no_node = observed.pod is None or observed.pod.unschedulable
    return [_replace_pod(observed, workspace)] if has_no_node or not wanted or observed.can_resize is False else []


def step(observed: Observed, workspace: WorkspaceView, idle: Requests, *, run_is_next: bool) -> Step:
    """For a sound pod that has no run."""
    if not observed.can_resize or (pod := observed.pod) is None:
        return Step()
    if run_is_next:
        return _grow(observed, workspace, pod, _within_bounds(requests.for_runs(workspace), workspace, idle))
    return _shrink(observed, workspace, pod, requests.left_open(workspace, idle))


def _grow(observed: Observed, workspace: WorkspaceView, pod: PodView, wanted: Requests) -> Step:
    if not children.contains(pod.requests, wanted):
        return Step([_resize(pod, wanted)], holds_back=True)
    if pod.holds("PodResizePending"):  # The node has no room.
        return (
            Step([_replace_pod(observed, workspace)], holds_back=True) if _may_replace(observed, workspace) else Step()
        )
    granted = pod.main.requests if pod.main else None
    # A kubelet that shows no resources resizes none.
    is_granted = granted is None or children.contains(granted, wanted) or pod.holds("PodResizeInProgress")
    return Step(holds_back=not is_granted)


def _shrink(observed: Observed, workspace: WorkspaceView, pod: PodView, wanted: Requests) -> Step:
    if children.contains(pod.requests, wanted):
        return Step()
    ready_since = pod.changed_at("Ready")
    at = ready_since + _FIRST_RUN_TIMEOUT if ready_since and not workspace.assignment else observed.now
    return Step([_resize(pod, wanted)]) if at <= observed.now else Step(shrink_at=at)


def _within_bounds(asked: Requests, workspace: WorkspaceView, idle: Requests) -> Requests:
    """Only for what the user left open, and between the idle defaults and the user's limits."""
    raised = {name: max(least, asked.get(name, least), key=parse_quantity) for name, least in idle.items()}
    return requests.left_open(workspace, raised)


def _may_replace(observed: Observed, workspace: WorkspaceView) -> bool:
    return not observed.pod_holds_state and size.refused(workspace) != requests.for_runs(workspace)


def _replace_pod(observed: Observed, workspace: WorkspaceView) -> Write:
    return size.record(workspace, requests.for_runs(workspace), observed.pod_uid)


def _resize(pod: PodView, wanted: Requests) -> Write:
    return Write("resize", pod.ref, _patch(wanted), pod.raw)


def _patch(wanted: Requests) -> Obj:
    return {"spec": {"containers": [{"name": names.MAIN_CONTAINER, "resources": {"requests": wanted}}]}}
