"""Reads policies, and the pods and stats of nodes."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from ebbtide.common.errors import EbbtideError
from ebbtide.controllers.scratch.nodes.summary import Summary
from ebbtide.controllers.scratch.nodes.usage import NodeUsage, account
from ebbtide.controllers.scratch.nodes.view import NodeView, PodView
from ebbtide.controllers.scratch.settings import ScratchSettings
from ebbtide.kube import kubelet
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import POD
from ebbtide.resources.scratch.schema import Policy, policy_for
from ebbtide.resources.scratch.view import ScratchPolicyView, in_order
from ebbtide.runtime.controller import Context

AT_ONCE = 8


def read_policies(kube: Kube) -> list[Policy]:
    try:
        return in_order(kube.read_all(ScratchPolicyView))
    except ApiError as error:
        if error.code == 404:  # The kind is not installed.
            return []
        raise


def read_usage(
    context: Context[ScratchSettings], node: NodeView, policies: list[Policy], *, cached: bool = False
) -> NodeUsage:
    """The pods are read after the stats, so that one which has gone meanwhile no longer counts."""
    try:
        summary, problem = Summary.of(kubelet.summary(context.kube, context.settings, node.raw)), ""
    except EbbtideError as error:
        summary, problem = Summary(), str(error)
    pods = _read_pods(context.kube, node.name, cached)
    return account(node, policy_for(node.labels, policies), pods, summary, problem)


def cached_usages(
    context: Context[ScratchSettings], nodes: Iterable[NodeView], policies: list[Policy]
) -> Iterator[NodeUsage]:
    """A little stale, and so only good for finding the nodes that need a closer look."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        yield from pool.map(lambda node: read_usage(context, node, policies, cached=True), nodes)


def _read_pods(kube: Kube, node: str, cached: bool) -> Iterator[PodView]:
    fields = f"spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed"
    if not cached:
        return kube.read_all(PodView, fields=fields)
    # Only this version is served from the index of pods by node in every release. It ignores a limit.
    listed = kube.request("GET", POD.path(), query={"fieldSelector": fields, "resourceVersion": "0"})
    return map(PodView, listed["items"] or ())
