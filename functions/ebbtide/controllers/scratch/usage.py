"""HANDOVER: for tests/fuzz, which passes JSON."""

from ebbtide.controllers.scratch.nodes import usage
from ebbtide.controllers.scratch.nodes.summary import Summary
from ebbtide.controllers.scratch.nodes.view import NodeView, PodView
from ebbtide.kube.objects import Obj
from ebbtide.resources.scratch.schema import Policy


def allocatable(node: Obj, policy: Policy | None) -> int | None:
    return usage.allocatable(NodeView(node), policy)


def account(node: Obj, policy: Policy | None, pods: list[Obj], summary: Obj) -> usage.NodeUsage:
    return usage.account(NodeView(node), policy, map(PodView, pods), Summary.of(summary))
