"""Wakes the Stacks whose Secrets or ConfigMaps have changed. The key is a namespace.

A watch would have to be on every Secret in the cluster, and would tell of each line of a run's log.
"""

from functools import cache

from ebbtide.controllers.stack import wakes
from ebbtide.controllers.stack.inputs import changes
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.kube.kinds import Kind, is_namespace
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import Plan


def reconcile(context: Context[StackSettings], key: Key) -> Plan:
    kube, namespace = context.kube, key.name
    if not is_namespace(namespace) or context.settings.watch_namespace not in (None, namespace):
        return Plan()

    @cache
    def versions(kind: Kind) -> dict[str, str]:
        listed = kube.items(kind, namespace, labels=f"!{names.WORKSPACE_LABEL}", metadata_only=True)
        return {each["metadata"]["name"]: each["metadata"]["resourceVersion"] for each in listed}

    behind = [
        stack.name
        for stack in kube.read_all(StackView, namespace)
        if _is_polled(stack)
        and any(versions(source.kind).get(source.name, "") != known for source, known in changes.sources(stack).items())
    ]
    return Plan(markers=[Wake(wakes.STACK, namespace, name) for name in behind])


def due(stack: StackView, now: float) -> float | None:
    return now if _is_polled(stack) else None


def _is_polled(stack: StackView) -> bool:
    """The others take no note of a change until something else wakes them."""
    return bool(changes.sources(stack)) and not (stack.current_update or stack.is_deleting or stack.holds("Suspended"))
