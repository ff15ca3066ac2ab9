"""What other objects say against removing a pod: its Workspace, that one's Stack and runs, and disruption budgets."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ebbtide.common.errors import BadInput
from ebbtide.controllers.scratch.usage import PodUsage
from ebbtide.kube import conditions
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import DISRUPTION_BUDGET, is_name
from ebbtide.kube.objects import Obj, annotation, dig, finalizers, is_deleting, is_observed
from ebbtide.kube.selectors import LabelSelector
from ebbtide.resources import names
from ebbtide.resources.keep import is_kept
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE
from ebbtide.resources.scratch import schema
from ebbtide.resources.update import runs

_BUSY = "its workspace has a run in progress"
_HAS_STATE = "its workspace has the only copy of some state"
_UNINSPECTED = "no run has shown that its workspace holds no state"
_FAILED = "its workspace is kept for debugging a failed run"


@dataclass(frozen=True)
class Guards:
    """Both are by the pod's UID."""

    #: Why a pod must stay.
    objections: dict[str, str] = field(default_factory=dict)
    #: The Workspaces that may go, each with its Stack.
    idle: dict[str, tuple[Obj, Obj]] = field(default_factory=dict)


def read_guards(kube: Kube, pods: Iterable[PodUsage]) -> Guards:
    guards, by_namespace = Guards(), defaultdict(list)
    for pod in pods:
        if not pod.protection and pod.used is not None:
            by_namespace[pod.namespace].append(pod)
    for namespace, neighbours in by_namespace.items():
        budgets = list(kube.items(DISRUPTION_BUDGET, namespace))
        guards.objections.update({pod.uid: why for pod in neighbours if (why := budget_objection(pod, budgets))})
        _add_workspaces(kube, namespace, [pod for pod in neighbours if pod.workspace is not None], guards)
    return guards


def _add_workspaces(kube: Kube, namespace: str, pods: list[PodUsage], guards: Guards) -> None:
    """Workspaces are read first. Any run that the later reads miss then changes the version that guards the delete."""
    resting = {}
    for pod in pods:
        name = pod.workspace or ""
        workspace = kube.get(WORKSPACE.ref(namespace, name)) if _is_pod_of(pod, name) else None
        stack = kube.get(STACK.ref(namespace, name)) if workspace else None
        if why := workspace_objection(workspace, stack):
            guards.objections[pod.uid] = why
        elif workspace and stack:
            resting[name] = pod.uid, workspace, stack
    updates = defaultdict(list)
    for update in kube.items(UPDATE, namespace) if resting else ():
        if (name := dig(update, "spec", "workspaceName")) in resting:
            updates[name].append(update)
    for name, (uid, workspace, stack) in resting.items():
        if why := runs_objection(updates[name]):
            guards.objections[uid] = why
        else:
            guards.idle[uid] = workspace, stack


def _is_pod_of(pod: PodUsage, workspace: str) -> bool:
    return is_name(workspace) and pod.name == workspace + names.POD_SUFFIX


def workspace_objection(workspace: Obj | None, stack: Obj | None) -> str:
    """It takes our agent's word that the pod has no state. That nobody has said otherwise is not enough."""
    if workspace is None or is_deleting(workspace):
        return "its Workspace is missing, or on its way out"
    if runs.Assignment.of(workspace) or names.RUN_FINALIZER in finalizers(workspace):
        return _BUSY
    if annotation(workspace, names.STATE_ON_POD) or conditions.holds(stack, runs.STATE_ON_POD):
        return _HAS_STATE
    if stack is None or (STACK.owner_of(workspace) or {}).get("uid") != stack["metadata"]["uid"]:
        return "its Workspace has no Stack that would make it again"
    if is_kept(workspace) or is_kept(stack):
        return f"its Workspace or Stack has {names.KEEP}"
    if dig(stack, "status", "currentUpdate"):
        return _BUSY
    if dig(stack, "status", "lastUpdate", "state") == "failed":
        return _FAILED
    if not (annotation(workspace, names.APPLIED) and conditions.find(stack, runs.STATE_ON_POD)):
        return _UNINSPECTED
    suspended = (annotation(stack, names.SUSPEND) or "").strip().lower() == "true"
    ready = all(is_observed(each) and conditions.holds(each, "Ready") for each in (stack, workspace))
    return "" if ready and not suspended and not is_deleting(stack) else "its Stack or Workspace is not at rest"


def runs_objection(updates: Sequence[Obj]) -> str:
    """A user's own Update does not show in the Stack's status, and one that was cut short could not report state."""
    if not all(map(runs.is_complete, updates)):
        return _BUSY
    ended = [
        (update["status"].get("endTime", ""), update) for update in updates if runs.outcome(update) != runs.CANCELED
    ]
    latest = max((at for at, _ in ended), default=None)
    for update in (update for at, update in ended if at == latest):
        if runs.outcome(update) != runs.SUCCEEDED:
            return _FAILED
        if (left := conditions.find(update, runs.STATE_ON_POD)) is None or left.status:
            return _HAS_STATE if left else _UNINSPECTED
    return ""


def budget_objection(pod: PodUsage, budgets: Sequence[Obj]) -> str:
    """The Eviction API has the last word. This keeps the choice off a pod that it would refuse."""
    matching = [budget for budget in budgets if _covers(budget, pod)]
    if len(matching) > 1:
        return "it has several disruption budgets"
    for budget in matching:
        if not (is_observed(budget) and budget["status"].get("disruptionsAllowed", 0) > 0):
            return f"the disruption budget {budget['metadata']['name']} allows no disruption"
    return ""


def _covers(budget: Obj, pod: PodUsage) -> bool:
    selector = dig(budget, "spec", "selector")
    try:
        return selector is not None and schema.selects(LabelSelector.read(selector, ""), pod.labels)
    except BadInput:  # Old objects may have a selector that is no longer valid.
        return True
