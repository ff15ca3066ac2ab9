"""Reads policies, and the pods and stats of nodes."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from ebbtide.api import scratch, scratch_usage
from ebbtide.api.errors import EbbtideError
from ebbtide.api.kinds import POD, SCRATCH_POLICY
from ebbtide.api.objects import Obj
from ebbtide.api.scratch import Policy
from ebbtide.api.scratch_usage import NodeUsage
from ebbtide.runtime import kubelet
from ebbtide.runtime.function import Context
from ebbtide.runtime.kube import ApiError, Kube

AT_ONCE = 8


def read_policies(kube: Kube) -> list[Policy]:
    try:
        return scratch.in_order(kube.items(SCRATCH_POLICY))
    except ApiError as error:
        if error.code == 404:  # The kind is not installed.
            return []
        raise


def measure(context: Context, node: Obj, policies: list[Policy], *, cached: bool = False) -> NodeUsage:
    """The pods are read after the stats, so that one which has gone meanwhile no longer counts."""
    try:
        summary, problem = kubelet.summary(context, node), ""
    except EbbtideError as error:
        summary, problem = {}, str(error)
    fields = f"spec.nodeName={node['metadata']['name']},status.phase!=Succeeded,status.phase!=Failed"
    if cached:
        # Only this version is served from the index of pods by node in every release. It ignores a limit.
        pods = context.kube.request("GET", POD.path(), query={"fieldSelector": fields, "resourceVersion": "0"})["items"]
    else:
        pods = context.kube.items(POD, fields=fields)
    return scratch_usage.account(node, scratch.policy_for(node, policies), pods or (), summary, problem)


def survey(context: Context, nodes: Iterable[Obj], policies: list[Policy]) -> Iterator[NodeUsage]:
    """A little stale, and so only good for finding the nodes that need a closer look."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        yield from pool.map(lambda node: measure(context, node, policies, cached=True), nodes)
