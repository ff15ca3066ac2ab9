"""Wakes the Stacks that wait for one which has just succeeded."""

from ebbtide.controllers.stack import wakes
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import Plan


def reconcile(context: Context[StackSettings], key: Key) -> Plan:
    labels = f"{names.WAITS_FOR}={key.name[: names.MAX_WORKSPACE_NAME]}"
    waiting = context.kube.read_all(StackView, key.namespace, labels=labels, metadata_only=True)
    return Plan(markers=[Wake(wakes.STACK, key.namespace, stack.name) for stack in waiting])
