"""Reads policies, and the pods and stats of nodes."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from ebbtide.common.errors import EbbtideError
from ebbtide.controllers.scratch import usage
from ebbtide.controllers.scratch.settings import ScratchSettings
from ebbtide.controllers.scratch.usage import NodeUsage
from ebbtide.kube import kubelet
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import POD
from ebbtide.kube.objects import Obj
from ebbtide.resources.kinds import SCRATCH_POLICY
from ebbtide.resources.scratch import schema
from ebbtide.resources.scratch.schema import Policy
from ebbtide.runtime.controller import Context

AT_ONCE = 8


def read_policies(kube: Kube) -> list[Policy]:
    try:
        return schema.in_order(kube.items(SCRATCH_POLICY))
    except ApiError as error:
        if error.code == 404:  # The kind is not installed.
            return []
        raise


def measure(context: Context[ScratchSettings], node: Obj, policies: list[Policy], *, cached: bool = False) -> NodeUsage:
    """The pods are read after the stats, so that one which has gone meanwhile no longer counts."""
    try:
        summary, problem = kubelet.summary(context.kube, context.settings, node), ""
    except EbbtideError as error:
        summary, problem = {}, str(error)
    fields = f"spec.nodeName={node['metadata']['name']},status.phase!=Succeeded,status.phase!=Failed"
    if cached:
        # Only this version is served from the index of pods by node in every release. It ignores a limit.
        pods = context.kube.request("GET", POD.path(), query={"fieldSelector": fields, "resourceVersion": "0"})["items"]
    else:
        pods = context.kube.items(POD, fields=fields)
    return usage.account(node, schema.policy_for(node, policies), pods or (), summary, problem)


def survey(context: Context[ScratchSettings], nodes: Iterable[Obj], policies: list[Policy]) -> Iterator[NodeUsage]:
    """A little stale, and so only good for finding the nodes that need a closer look."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        yield from pool.map(lambda node: measure(context, node, policies, cached=True), nodes)
