"""Reads which Stacks come before and after one, and wakes them. Labels on the later Stack are the index."""

from collections import deque
from collections.abc import Iterable

from ebbtide.controllers.stack import wakes
from ebbtide.controllers.stack.inputs import changes
from ebbtide.controllers.stack.inputs.read import Read
from ebbtide.controllers.stack.observed import Stacks
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.kube.client import Kube
from ebbtide.resources import names
from ebbtide.resources.stack.view import Edge, StackView
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import Plan

_MOST_INDIRECT = 100


def upstream(kube: Kube, namespace: str, direct: Iterable[str]) -> Stacks:
    found: dict[str, StackView | None] = {}
    unread = deque(direct)
    most = len(unread) + _MOST_INDIRECT
    while unread and len(found) < most:
        if (name := unread.popleft()) not in found:
            found[name] = other = kube.read(StackView, namespace, name)
            unread.extend(other.upstream if other else ())
    return found


def behind(stacks: Stacks, read: Read) -> set[str]:
    """Those at rest that may be about to run, as a Secret or ConfigMap of theirs is newer than they know."""
    at_rest = (each for each in stacks.values() if each and each.has_succeeded and not each.current_update)
    return {
        each.name
        for each in at_rest
        if not changes.is_up_to_date(each, {one: read(one) for one in changes.sources(each)})
    }


def downstream(kube: Kube, stack: StackView) -> list[StackView]:
    return list(kube.read_all(StackView, stack.namespace, labels=names.AFTER + stack.name))


def wake_waiting(context: Context[StackSettings], key: Key) -> Plan:
    """For a Stack that has come to rest, for better or worse."""
    return _wake(context.kube, key, f"{names.WAITS_FOR}={key.name}")


def wake_consumers(context: Context[StackSettings], key: Key) -> Plan:
    """For a Stack whose outputs have changed."""
    return _wake(context.kube, key, f"{names.AFTER}{key.name}={Edge.OUTPUTS}")


def _wake(kube: Kube, key: Key, labels: str) -> Plan:
    if len(key.name) > names.MAX_WORKSPACE_NAME:
        return Plan()
    found = kube.read_all(StackView, key.namespace, labels=labels, metadata_only=True)
    return Plan(markers=[Wake(wakes.STACK, key.namespace, stack.name) for stack in found])
