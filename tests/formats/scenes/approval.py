"""A Stack has applied an approved plan, and holds the next. The sink for its notifications is down."""

from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, STACK_PLAN
from ebbtide.resources.stack.view import StackView
from tests.formats.scenes.runs import KINDS


def play(stage):
    stage.serve("--notify-url=http://127.0.0.1:9")
    stage.stack("app", {names.APPROVAL: "always"}, workspaceReclaimPolicy="Delete")
    stage.reach("app", "AwaitingApproval")
    held = StackView(stage.get(STACK, "app")).held_plan
    stage.kube.patch(STACK_PLAN.ref(stage.namespace, held.update), {"spec": {"decision": "Approve", "by": "admin"}})
    stage.reach("app", "Ready")
    stage.kube.patch(STACK.ref(stage.namespace, "app"), {"spec": {"config": {"command": "echo again"}}})
    stage.reach("app", "AwaitingApproval")
    stage.reach("app", "WorkspaceReclaimed", "Reclaimed")
    stage.freeze(*KINDS, STACK_PLAN)
