"""Taking over from the Pulumi Kubernetes Operator: how to know what it left behind. See docs/guides/move-over.md."""

from ebbtide.kube.view import View
from ebbtide.pods.specs import declared_risk
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView

_REMEDY = (
    "The Pulumi operator made that pod, and a run needs a new one. Copy the state to a remote backend or a persistent "
    "volume, then delete the Workspace."
)


def is_inherited(child: View) -> bool:
    """Whether another controller made the child. It must be replaced, as an apply would keep its fields."""
    return child.has_owner and names.APPLIED not in child.annotations


def state_at_risk(workspace: WorkspaceView) -> str | None:
    """Why an inherited pod must not be replaced."""
    risk = declared_risk(workspace.spec)
    return f"{risk.message} {_REMEDY}" if risk else None


def is_abandoned(update: UpdateView) -> bool:
    """A run that the operator began has no agent, and ended when the operator did."""
    return update.is_running and update.claim is None


def is_same_revision(recorded: str, revision: str) -> bool:
    """The operator records a Program's generation alone, and nothing for a source in `workspaceTemplate`."""
    return recorded in ("", revision) or (recorded.isdecimal() and recorded == revision.partition("@")[0])


def ran_tag(stack: StackView, tag: str) -> bool:
    """The operator records an annotated tag's own id, and a Stack that is in sync with that must not run again."""
    last = stack.last_update
    return bool(tag and last and stack.is_unchanged_since(last) and last.last_attempted_commit == tag)


def is_operators_container(name: str, image: str | None) -> bool:
    """What a pod template says to the operator's `fetch` init container has no use here."""
    return name == "fetch" and not image
