"""The live workspaces, and what their pods reserve."""

import sys
from dataclasses import dataclass
from typing import NamedTuple

from ebbtide.dashboard.overview import reserved
from ebbtide.dashboard.overview.reserved import Reserved
from ebbtide.dashboard.query import Page, Query
from ebbtide.dashboard.reader import Reader
from ebbtide.dashboard.reading import Reading
from ebbtide.kube.kinds import POD, Kind
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.workspace.view import WorkspaceView

_PAGE_SIZE = 6


@dataclass(frozen=True)
class _PodView(View):
    kind: Kind = POD

    @property
    def is_finished(self) -> bool:
        return self.status.get("phase") in ("Succeeded", "Failed")

    @property
    def reserved(self) -> Reserved:
        return reserved.by_pod(self.raw["spec"])


class _PodRow(NamedTuple):
    namespace: str
    workspace: str
    reserved: Reserved


class WorkspaceRow(NamedTuple):
    is_idle: bool
    namespace: str
    name: str
    state: str
    since: float
    of_stack: bool


class Workspaces(NamedTuple):
    page: Page[WorkspaceRow]
    live: int
    running: int
    #: By namespace and name.
    reserved: dict[tuple[str, str], Reserved]
    #: None if pods cannot be read.
    total: Reserved | None


class WorkspacesPanel:
    def __init__(self, reader: Reader) -> None:
        self._workspaces = reader.cache(WorkspaceView, _workspace_row)
        self._pods = reader.cache(_PodView, _pod_row, names.WORKSPACE_LABEL)

    def read(self, query: Query) -> Reading[Workspaces]:
        found = self._workspaces.read(query.deadline)
        if (rows := found.value) is None:
            return Reading(None, found.problem)
        pods = self._pods.read(query.deadline)
        workspaces = Workspaces(
            page=query.page("workspaces", query.matching(rows), _PAGE_SIZE),
            live=len(rows),
            running=sum(row.state == "Running" for row in rows),
            reserved={(pod.namespace, pod.workspace): pod.reserved for pod in pods.value or ()},
            total=None if pods.value is None else reserved.total(pod.reserved for pod in pods.value),
        )
        return Reading(workspaces, found.problem or pods.problem)


def _workspace_row(workspace: WorkspaceView) -> WorkspaceRow:
    state = _state(workspace)
    return WorkspaceRow(
        is_idle=state == "Idle",
        namespace=sys.intern(workspace.namespace),
        name=workspace.name,
        state=state,
        since=workspace.created_at,
        of_stack=workspace.labels.get(names.STACK_LABEL) == workspace.name,
    )


def _state(workspace: WorkspaceView) -> str:
    if workspace.is_deleting:
        return "Stopping"
    if workspace.assignment:
        return "Running"
    if workspace.holds("Stalled"):
        return "Stalled"
    return "Idle" if workspace.holds("Ready") else "Starting"


def _pod_row(pod: _PodView) -> _PodRow | None:
    if pod.is_finished:
        return None
    return _PodRow(sys.intern(pod.namespace), pod.labels[names.WORKSPACE_LABEL], pod.reserved)
