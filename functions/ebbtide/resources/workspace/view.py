"""A Workspace as code reads it."""

from dataclasses import dataclass

from ebbtide.common.codec import Line
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import WORKSPACE


@dataclass(frozen=True)
class Assignment:
    """The one Update that a Workspace's pod may run. While it stands, the Workspace counts as busy."""

    update: str
    pod_uid: str


ASSIGNMENT_FORM = Line(Assignment, "{update}/{pod_uid}", update="[^/]+", pod_uid=".*")


@dataclass(frozen=True)
class WorkspaceView(View):
    kind: Kind = WORKSPACE

    @property
    def spec(self) -> Obj:
        """Whole, to validate it or to merge it into a pod."""
        return self.raw.get("spec") or {}

    @property
    def pin(self) -> str:
        """Stands for this very spec of this very Workspace."""
        return f"{self.uid}/{self.generation}"

    @property
    def assignment(self) -> Assignment | None:
        return ASSIGNMENT_FORM.read(self.annotations.get(names.ASSIGNMENT))

    @property
    def pod_with_state(self) -> str | None:
        """The UID of a pod that has the only copy of some state."""
        return self.annotations.get(names.STATE_ON_POD)
