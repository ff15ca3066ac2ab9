"""What the stack controller may observe."""

from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack.desired import desired_or_error, read_desired
from ebbtide.controllers.stack.observed import Observed
from ebbtide.kube.secrets import SecretView
from ebbtide.resources import names
from ebbtide.resources.kinds import WORKSPACE
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView
from ebbtide.runtime import children
from tests.support.builders import NOW, OLD, condition, meta, with_meta

DELETE, DESTROY = {"workspaceReclaimPolicy": "Delete"}, {"destroyOnFinalize": True}
CURRENT = {"currentUpdate": {"name": "app-1", "generation": 1, "commit": OLD}}
STATUS, RECLAIM, START, RELEASE = "status Stack", "delete Workspace", "create Update", "patch Stack"
_VIEWS = {"workspace": WorkspaceView, "update": UpdateView, "outputs": SecretView}


def desired_of(stored):
    return read_desired(StackView(stored))


def observing(stored, *, busy=False, revision=OLD, prerequisites=None, **more):
    """The Stack beside the ready Workspace that it asked for."""
    desired = desired_or_error(stack := StackView(stored))
    if not isinstance(desired, BadInput):
        more = {"workspace": _ready(desired.workspace_at(OLD, more.get("artifact")), busy)} | more
    views = {name: _VIEWS[name](each) if name in _VIEWS and each else each for name, each in more.items()}
    others = {name: each and StackView(each) for name, each in (prerequisites or {}).items()}
    return Observed(NOW, stack, desired, revision=revision, upstream=others, **views)


def _ready(wanted, busy):
    applied = children.ensure(WORKSPACE, wanted, None)[0].body
    annotations = applied["metadata"]["annotations"] | ({names.ASSIGNMENT: "by-hand/uid-pod"} if busy else {})
    ready = with_meta(applied, **meta("app", uid="uid-workspace", annotations=annotations))
    return ready | {"status": {"observedGeneration": 1, "conditions": [condition("Ready")]}}
