"""What the stack controller may observe."""

from dataclasses import replace

from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack.desired import desired_or_error, read_desired
from ebbtide.controllers.stack.observed import Observed
from ebbtide.controllers.stack.slots.requests import Caps, SlotRequest
from ebbtide.controllers.stack.slots.table import Slots
from ebbtide.kube.kinds import CONFIG_MAP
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


def observing(stored, *, busy=False, revision=OLD, prerequisites=None, has_slot=None, **more):
    """The Stack beside the ready Workspace that it asked for."""
    desired = desired_or_error(stack := StackView(stored))
    if not isinstance(desired, BadInput):
        more = {"workspace": _ready(desired.workspace_at(OLD, more.get("artifact")), busy)} | more
    if has_slot is not None:
        more["slots"] = slots(SlotRequest.of(stack) if has_slot else SlotRequest("0", "other", "other"))
    views = {name: _VIEWS[name](each) if name in _VIEWS and each else each for name, each in more.items()}
    others = {name: each and StackView(each) for name, each in (prerequisites or {}).items()}
    return Observed(NOW, stack, desired, revision=revision, upstream=others, **views)


def slots(*holders, cap=1):
    empty = Slots(Caps(cap, 0), CONFIG_MAP.ref("home", names.SLOT_TABLE), None)
    return replace(empty, stored=empty.write(holders).body)


def _ready(wanted, busy):
    applied = children.ensure(WORKSPACE, wanted, None)[0].body
    annotations = applied["metadata"]["annotations"] | ({names.ASSIGNMENT: "by-hand/uid-pod"} if busy else {})
    ready = with_meta(applied, **meta("app", uid="uid-workspace", annotations=annotations))
    return ready | {"status": {"observedGeneration": 1, "conditions": [condition("Ready")]}}
