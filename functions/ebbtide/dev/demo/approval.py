"""The step that shows a replacement held for approval."""

from textwrap import indent

from ebbtide.dev.demo.stacks import wait_until_idle
from ebbtide.dev.demo.steps import NAMESPACE, Demo, in_namespace
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.view import StackView


def hold_replacement(demo: Demo) -> None:
    demo.heading("With `ebbtide.dev/approval: destructive`, a create applies by itself, and a replacement waits.")
    [example] = demo.examples("approval/*.yaml")
    stack = StackView(demo.kube.create(STACK, in_namespace(example)))
    wait_until_idle(demo)
    demo.kube.patch(stack.ref, {"spec": {"config": {"major_version": 17}}})
    held = demo.wait_for(lambda: (demo.kube.read(StackView, NAMESPACE, stack.name) or stack).held_plan)
    _show(demo, "plan", stack.name)
    _show(demo, "approve", stack.name, held.id)
    demo.say("")
    wait_until_idle(demo)
    _show(demo, "history", stack.name)


def _show(demo: Demo, *arguments: str) -> None:
    demo.say(indent(f"\n$ ebbtide {' '.join(arguments)}\n{demo.run(*arguments)}", "   "))
