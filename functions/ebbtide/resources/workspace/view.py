"""A Workspace as code reads it."""

from dataclasses import dataclass

from ebbtide.common.codec import Line
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj, annotation, dig
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import WORKSPACE

#: A condition: the pod has the requests of a run, and has yet to get one.
ENLARGED = "Enlarged"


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
    def child_name(self) -> str:
        return self.name + names.CHILD_SUFFIX

    @property
    def defaulted(self) -> list[str]:
        """The requests that the webhook added, each like `cpu=100m`. At admission, the metadata is yet unchecked."""
        text = annotation(self.raw, names.DEFAULTED)
        return str(text).split(",") if text else []

    @property
    def own_resources(self) -> Obj:
        """Its `resources` without what the webhook put there, so that a later limit can lower a default."""
        resources = self.spec.get("resources") or {}
        requests = (resources.get("requests") or {}).items()
        return resources | {
            "requests": {name: size for name, size in requests if f"{name}={size}" not in self.defaulted}
        }

    @property
    def git_secrets(self) -> set[str]:
        """The names of the Secrets with its source's credentials."""
        selectors = dict(dig(self.spec, "git", "auth") or {})
        selectors |= selectors.pop("githubApp", None) or {}
        return {selector["name"] for selector in selectors.values() if selector}

    @property
    def pin(self) -> str:
        """Stands for this very spec of this very Workspace."""
        return f"{self.uid}/{self.generation}"

    @property
    def assignment(self) -> Assignment | None:
        return ASSIGNMENT_FORM.read(self.annotations.get(names.ASSIGNMENT))

    @property
    def state_of(self) -> str:
        """For the preview of another revision: the Stack whose state it reads."""
        return self.annotations.get(names.STATE_OF, "")

    @property
    def pod_with_state(self) -> str | None:
        """The UID of a pod that has the only copy of some state."""
        return self.annotations.get(names.STATE_ON_POD)
