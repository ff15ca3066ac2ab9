"""The steps that run Stacks."""

import json

from ebbtide.common.errors import EbbtideError
from ebbtide.controllers.stack.report import summary
from ebbtide.dev.demo.steps import NAMESPACE, Demo, in_namespace
from ebbtide.dev.view import PodView
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.schema import LastUpdate
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.workspace.view import WorkspaceView


def sync(demo: Demo) -> None:
    demo.heading("Two Stacks run OpenTofu from a git repository. One keeps its workspace, and one does not.")
    for example in demo.examples("stacks/*.yaml"):
        demo.kube.create(STACK, in_namespace(example))
    stacks = wait_until_idle(demo)
    demo.say(f"\n{demo.tabulate_stacks(list(map(summary, stacks.values())))}\n")
    for name, stack in stacks.items():
        demo.say(f"   Outputs of {name}: {json.dumps(stack.outputs)}")
    for workspace in demo.kube.read_all(WorkspaceView, NAMESPACE):
        pod = demo.kube.read(PodView, NAMESPACE, workspace.name + names.POD_SUFFIX)
        demo.say(f"   Workspace left: {workspace.name}, whose pod has {json.dumps(pod and pod.resources)}")


def sync_again(demo: Demo) -> None:
    demo.heading("The reclaimed Stack runs again, in a new workspace. Its state has outlived the old one.")
    request = {"metadata": {"annotations": {names.RECONCILE_REQUEST: "demo"}}}
    before = StackView(demo.kube.patch(STACK.ref(NAMESPACE, "reclaimed"), request))
    after = wait_until_idle(demo)[before.name]
    if after.outputs != before.outputs:
        raise EbbtideError(f"the outputs changed from {before.outputs} to {after.outputs}")
    demo.say(f"\n   {(after.last_update or LastUpdate()).message} The outputs are the same.")


def wait_until_idle(demo: Demo) -> dict[str, StackView]:
    """Tells of each change on the way, and gives the Stacks by name."""

    def all_idle() -> dict[str, StackView] | None:
        stacks = {stack.name: stack for stack in demo.kube.read_all(StackView, NAMESPACE)}
        for stack in stacks.values():
            _tell_progress(demo, stack)
        return stacks if all(map(_is_idle, stacks.values())) else None

    return demo.wait_for(all_idle)


def _is_idle(stack: StackView) -> bool:
    is_synced = stack.holds("Ready") and stack.is_unchanged_since(stack.last_update)
    return is_synced and summary(stack).workspace in ("Retained", "Reclaimed")


def _tell_progress(demo: Demo, stack: StackView) -> None:
    now = summary(stack)
    if now.state == "Stalled" or now.last_result == "failed":
        raise EbbtideError(f"the Stack {stack.name} failed: {now.message}")
    sentence = now.message.split(". ")[0].rstrip(".")
    if _is_idle(stack):
        demo.say_if_new(stack.name, f"{sentence}. Workspace {str(now.workspace).lower()}.")
    elif now.state not in ("Pending", "Ready"):
        demo.say_if_new(stack.name, f"{sentence}.")
