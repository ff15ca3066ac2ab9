"""The pod's requests: high for a run, and the idle defaults between runs.

A new pod is made at the size of a run, so that it is scheduled where that fits, and is then resized in place. Where
that cannot be done, a note on the Workspace changes the pod's template, so the usual care for runs and state applies.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ebbtide.common.quantities import Requests, note, parse_quantity
from ebbtide.common.times import parse_time
from ebbtide.controllers.workspace import turns
from ebbtide.controllers.workspace.observe import Seen
from ebbtide.kube import conditions
from ebbtide.kube.conditions import Condition
from ebbtide.kube.kinds import POD
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj, annotation, dig, digest
from ebbtide.kube.view import View
from ebbtide.pods import requests, specs
from ebbtide.resources import names
from ebbtide.resources.kinds import WORKSPACE
from ebbtide.resources.update import runs
from ebbtide.runtime import children, plan
from ebbtide.runtime.plan import Write

ENLARGED = "Enlarged"
# A new pod's first Update is a moment behind it.
_PATIENCE = 60


class Step(NamedTuple):
    writes: Sequence[Write] = ()
    #: Whether the next run must wait.
    holds_back: bool = False
    #: When to shrink a pod that has had no run.
    shrink_at: float | None = None


def at_creation(template: Obj, workspace: Obj, idle: Requests) -> Obj:
    if (size := annotation(workspace, names.POD_SIZE)) is None:
        return template
    main = {"name": names.MAIN_CONTAINER, "resources": {"requests": _requests(workspace, names.POD_SIZE, idle)}}
    revision = digest(annotation(template, names.REVISION_HASH), size)
    return merge(
        template, {"metadata": {"annotations": {names.REVISION_HASH: revision}}, "spec": {"containers": [main]}}
    )


def plan_next_pod(seen: Seen, workspace: Obj) -> list[Write]:
    """Notes the size at which pods are made, unless that would needlessly replace the present one."""
    wanted, noted = (requests.noted(workspace, key) for key in (names.RUN_REQUESTS, names.POD_SIZE))
    scheduled = conditions.find(seen.pod, "PodScheduled")
    dispensable = seen.pod is None or (scheduled is not None and not scheduled.status)
    if noted and seen.pod_refusal:  # As by a quota. A run at the idle size is better than none.
        return [plan.patch_metadata(View(workspace, WORKSPACE), annotations={names.POD_SIZE: _refusal_of(noted)})]
    if wanted == noted or turns.holder(seen) or turns.holds_state(seen) or _was_refused(workspace):
        return []
    return [_replace_pod(seen, workspace)] if dispensable or not wanted or seen.can_resize is False else []


def step(seen: Seen, workspace: Obj, idle: Requests, *, run_is_next: bool) -> Step:
    """For a sound pod that has no run."""
    if not seen.can_resize or (pod := seen.pod) is None:
        return Step()
    if run_is_next:
        return _grow(seen, workspace, pod, _requests(workspace, names.RUN_REQUESTS, idle))
    if _has(specs.main_container(pod["spec"]), small := _requests(workspace, "", idle)):
        return Step()
    ready_since = conditions.changed_at(pod, "Ready")
    at = parse_time(ready_since) + _PATIENCE if ready_since and not runs.Assignment.of(workspace) else seen.now
    return Step([_resize(pod, small)]) if at <= seen.now else Step(shrink_at=at)


def facts(step: Step) -> list[Condition]:
    """Lets the sweep find a pod whose timer was lost."""
    return [Condition(ENLARGED, True, "AwaitingRun", "The pod has the requests of a run.")] if step.shrink_at else []


def _grow(seen: Seen, workspace: Obj, pod: Obj, wanted: Requests) -> Step:
    if not _has(specs.main_container(pod["spec"]), wanted):
        return Step([_resize(pod, wanted)], holds_back=True)
    if conditions.holds(pod, "PodResizePending"):  # The node has no room.
        stays = turns.holds_state(seen) or _was_refused(workspace)
        return Step() if stays else Step([_replace_pod(seen, workspace)], holds_back=True)
    states = dig(pod, "status", "containerStatuses") or ()
    shown: Obj = next((each for each in states if each["name"] == names.MAIN_CONTAINER), {})
    # A kubelet that shows no resources resizes none.
    granted = "resources" not in shown or _has(shown, wanted) or conditions.holds(pod, "PodResizeInProgress")
    return Step(holds_back=not granted)


def _requests(workspace: Obj, key: str, idle: Requests) -> Requests:
    """Those of the annotation, for what the user left open, between the idle defaults and the user's limits."""
    noted = requests.noted(workspace, key)
    raised = {name: max(least, noted.get(name, least), key=parse_quantity) for name, least in idle.items()}
    return requests.left_open(workspace, raised)


def _refusal_of(size: Requests) -> str:
    return f";{note(size)} was refused"


def _was_refused(workspace: Obj) -> bool:
    return annotation(workspace, names.POD_SIZE) == _refusal_of(requests.noted(workspace, names.RUN_REQUESTS))


def _has(container: Obj, wanted: Requests) -> bool:
    return children.contains(dig(container, "resources", "requests"), wanted)


def _resize(pod: Obj, wanted: Requests) -> Write:
    main = {"name": names.MAIN_CONTAINER, "resources": {"requests": wanted}}
    return Write("resize", POD.ref_to(pod), {"spec": {"containers": [main]}}, pod)


def _replace_pod(seen: Seen, workspace: Obj) -> Write:
    """The pod's UID makes the note new even if the size is not."""
    size = annotation(workspace, names.RUN_REQUESTS)
    note = size and f"{size};{dig(seen.pod, 'metadata', 'uid') or ''}"
    return plan.patch_metadata(View(workspace, WORKSPACE), annotations={names.POD_SIZE: note})
