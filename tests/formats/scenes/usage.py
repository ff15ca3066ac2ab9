"""A Stack that sizes its workspace has had one run measured, and is in its second on a new pod."""

from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from tests.formats.scenes.runs import KINDS, SLOW, await_run


def play(stage):
    stage.serve()
    stage.stack("app", {names.SIZING: "auto"}, workspaceReclaimPolicy="Delete")
    stage.reach("app", "Sized")
    stage.reach("app", "WorkspaceReclaimed", "Reclaimed")
    stage.kube.patch(STACK.ref(stage.namespace, "app"), {"spec": SLOW})
    await_run(stage, "app")
    stage.freeze(*KINDS)
