"""Why a pod must stay, by its Workspace, Stack, Updates and disruption budgets. With no reason, it may go."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ebbtide.controllers.scratch.eviction.view import DisruptionBudgetView
from ebbtide.controllers.scratch.nodes.usage import PodUsage
from ebbtide.resources import names
from ebbtide.resources.keep import is_kept
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView

_BUSY = "its workspace has a run in progress"
_HAS_STATE = "its workspace has the only copy of some state"
_UNINSPECTED = "no run has shown that its workspace holds no state"
_FAILED = "its workspace is kept for debugging a failed run"


class IdleWorkspace(NamedTuple):
    workspace: WorkspaceView
    stack: StackView


@dataclass(frozen=True)
class Protections:
    """Both are by the pod's UID."""

    #: Why a pod must stay.
    reasons: dict[str, str] = field(default_factory=dict)
    #: The Workspaces that may go.
    idle: dict[str, IdleWorkspace] = field(default_factory=dict)


def from_workspace(workspace: WorkspaceView | None, stack: StackView | None) -> str:
    """It takes our agent's word that the pod has no state. That nobody has said otherwise is not enough."""
    if workspace is None or workspace.is_deleting:
        return "its Workspace is missing, or on its way out"
    if workspace.assignment or names.RUN_FINALIZER in workspace.finalizers:
        return _BUSY
    if workspace.pod_with_state or (stack and stack.holds(runs.STATE_ON_POD)):
        return _HAS_STATE
    if stack is None or not workspace.is_owned_by(stack):
        return "its Workspace has no Stack that would make it again"
    if is_kept(workspace) or is_kept(stack):
        return f"its Workspace or Stack has {names.KEEP}"
    if stack.current_update:
        return _BUSY
    if stack.last_update and stack.last_update.state == "failed":
        return _FAILED
    if not (workspace.annotations.get(names.APPLIED) and stack.condition(runs.STATE_ON_POD)):
        return _UNINSPECTED
    suspended = stack.annotations.get(names.SUSPEND, "").strip().lower() == "true"
    ready = all(each.is_observed and each.holds("Ready") for each in (stack, workspace))
    return "" if ready and not suspended and not stack.is_deleting else "its Stack or Workspace is not at rest"


def from_updates(updates: Sequence[UpdateView]) -> str:
    """A user's own Update does not show in the Stack's status, and one that was cut short could not report state."""
    if not all(update.is_complete for update in updates):
        return _BUSY
    ran = [(update.ended_at or 0, update) for update in updates if update.outcome != runs.DROPPED]
    latest = max((at for at, _ in ran), default=None)
    for update in (update for at, update in ran if at == latest):
        if update.outcome != runs.SUCCEEDED:
            return _FAILED
        if (left := update.condition(runs.STATE_ON_POD)) is None or left.status:
            return _HAS_STATE if left else _UNINSPECTED
    return ""


def from_budgets(pod: PodUsage, budgets: Sequence[DisruptionBudgetView]) -> str:
    """The Eviction API has the last word. This keeps the choice off a pod that it would refuse."""
    matching = [budget for budget in budgets if budget.selects(pod.labels)]
    if len(matching) > 1:
        return "it has several disruption budgets"
    if matching and not matching[0].allows_disruption:
        return f"the disruption budget {matching[0].name} allows no disruption"
    return ""
