"""Which changes matter, which Workspace each concerns, and which Workspaces a resync reconciles."""

from collections.abc import Sequence
from typing import Any

from ebbtide.controllers.workspace.pod.view import PodView, StatefulSetView
from ebbtide.kube.kinds import POD, ROLE, ROLE_BINDING, SERVICE, SERVICE_ACCOUNT, STATEFUL_SET
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import UPDATE, WORKSPACE
from ebbtide.resources.stack.update_names import stack_of_update
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import ENLARGED, WorkspaceView
from ebbtide.runtime.controller import Watch


def _desired(workspace: WorkspaceView) -> object:
    return workspace.generation, [
        workspace.annotations.get(key) for key in (*names.PASSED_TO_WORKSPACE, names.RUN_REQUESTS)
    ]


def _due_unless_idle(workspace: WorkspaceView, now: float) -> float | None:
    is_ready = workspace.is_observed and workspace.holds("Ready")
    has_work = workspace.assignment or workspace.is_deleting or workspace.holds(ENLARGED)
    return None if is_ready and not has_work else now


def _waiting_since(workspace: WorkspaceView) -> float | None:
    return None if workspace.status and not workspace.is_observed else workspace.last_news_at


def _needs(update: UpdateView) -> object:
    return update.is_complete, update.is_complete or update.pending_on, update.asked_parts


def _due_unless_complete(update: UpdateView, now: float) -> float | None:
    return None if update.is_complete else now


def _workspace_of_update(name: str, update: UpdateView | None) -> str | None:
    """A deleted Update leaves only its name. A Stack's Workspace is named as the Stack is."""
    return (update.workspace_name if update else None) or stack_of_update(name)


def _rollout(stateful_set: StatefulSetView) -> object:
    return (stateful_set.generation, observed) if (observed := stateful_set.observed_generation) else None


def _named_before(suffix: str, name: str) -> str | None:
    return name.removesuffix(suffix) if name.endswith(suffix) else None


def _of_child(name: str, _: object) -> str | None:
    return _named_before(names.CHILD_SUFFIX, name)


ALL: Sequence[Watch[Any]] = (
    Watch(WORKSPACE, WorkspaceView, _desired, due=_due_unless_idle, waiting_since=_waiting_since),
    Watch(
        UPDATE,
        UpdateView,
        _needs,
        owner=_workspace_of_update,
        reads=True,
        due=_due_unless_complete,
        waiting_since=lambda update: update.last_news_at,
    ),
    Watch(
        STATEFUL_SET,
        StatefulSetView,
        _rollout,
        owner=_of_child,
        labels=names.WORKSPACE_LABEL,
    ),
    Watch(
        POD,
        PodView,
        lambda pod: pod.signs_of_health,
        owner=lambda name, _: _named_before(names.POD_SUFFIX, name),
        labels=names.WORKSPACE_LABEL,
    ),
    *(
        Watch(kind, View, owner=_of_child, labels=names.WORKSPACE_LABEL, for_cache=True)
        for kind in (SERVICE_ACCOUNT, ROLE, ROLE_BINDING, SERVICE)
    ),
)
