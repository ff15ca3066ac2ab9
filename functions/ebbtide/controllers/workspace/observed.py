"""All that a decision about one Workspace rests on, and what follows from it directly."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from ebbtide.controllers.workspace.pod.view import PodView, StatefulSetView
from ebbtide.kube.kinds import ROLE, Kind
from ebbtide.kube.view import View
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.state_record import StateRecordView
from ebbtide.resources.workspace.view import Assignment, WorkspaceView


@dataclass(frozen=True)
class RoleView(View):
    kind: Kind = ROLE

    @property
    def object_names(self) -> set[str]:
        return {name for rule in self.raw.get("rules") or () for name in rule.get("resourceNames", ())}


@dataclass(frozen=True)
class Children:
    """The objects named `NAME-workspace`, whoever owns them."""

    account: View | None = None
    role: RoleView | None = None
    role_binding: View | None = None
    service: View | None = None
    stateful_set: StatefulSetView | None = None

    def __iter__(self) -> Iterator[View]:
        return filter(None, (self.account, self.role, self.role_binding, self.service, self.stateful_set))

    def of_kind(self, kind: Kind) -> View | None:
        return next((child for child in self if child.kind == kind), None)


@dataclass(frozen=True)
class Observed:
    now: float
    workspace: WorkspaceView | None
    children: Children = Children()
    #: Those that are pending here or assigned, oldest first.
    updates: Sequence[UpdateView] = ()
    pod: PodView | None = None
    #: The Update that the Stack of the same name is waiting for.
    wanted_by_stack: str | None = None
    #: Why the StatefulSet could not make its pod.
    pod_refusal: str | None = None
    #: Whether the cluster resizes pods in place. None leaves the pod's size alone.
    can_resize: bool | None = None
    #: Read only if the assigned Update is gone.
    state_record: StateRecordView | None = None
    #: The names of those that the next run needs and that are known to exist.
    state_secrets: Collection[str] = ()
    #: Whether it is only assumed that there is nothing but the Workspace.
    is_new: bool = False

    @property
    def pending(self) -> list[UpdateView]:
        return [update for update in self.updates if update.is_pending]

    @property
    def running(self) -> list[UpdateView]:
        return [update for update in self.updates if update.is_running]

    @property
    def pod_uid(self) -> str | None:
        return self.pod.uid if self.pod else None

    @property
    def current_run(self) -> UpdateView | None:
        """The assigned Update, for as long as its pod might run it. To let go sooner would race with the claim."""
        update = self._assigned
        return update if update and self._live_assignment and not update.is_complete else None

    @property
    def deleted_run(self) -> str | None:
        """The name of the assigned Update, if that was deleted while its agent is still at work on it."""
        assignment, record = self._live_assignment, self.state_record
        return assignment.update if assignment and record and record.is_under_way(assignment.update) else None

    @property
    def pod_holds_state(self) -> bool:
        """Whether a run has left the only copy of some state on the disk of the present pod."""
        if self._assigned and (left := self._assigned.condition(runs.STATE_ON_POD)):
            return left.status and self._live_assignment is not None
        return self.workspace is not None and self.pod is not None and self.workspace.pod_with_state == self.pod.uid

    @property
    def _assignment(self) -> Assignment | None:
        return self.workspace.assignment if self.workspace else None

    @property
    def _live_assignment(self) -> Assignment | None:
        """An assignment ends with the pod that it names."""
        assignment = self._assignment
        return assignment if assignment and assignment.pod_uid == self.pod_uid else None

    @property
    def _assigned(self) -> UpdateView | None:
        assignment = self._assignment
        return next((update for update in self.updates if assignment and update.name == assignment.update), None)
