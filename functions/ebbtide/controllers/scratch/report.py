"""The figures of `ebbtide scratch report`, as data. Sizes are bytes, and None is unknown."""

import time
from collections import defaultdict

from ebbtide.controllers.scratch.eviction import ranking
from ebbtide.controllers.scratch.eviction.observe import read_protections
from ebbtide.controllers.scratch.eviction.protection import Protections
from ebbtide.controllers.scratch.nodes.observe import cached_usages, read_policies
from ebbtide.controllers.scratch.nodes.pressure import pressures
from ebbtide.controllers.scratch.nodes.usage import NodeUsage, PodUsage, known_sum
from ebbtide.controllers.scratch.nodes.view import NodeView
from ebbtide.controllers.scratch.settings import ScratchSettings
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import NODE
from ebbtide.kube.objects import Obj
from ebbtide.resources.scratch.schema import Policy
from ebbtide.resources.scratch.view import ScratchPressureView
from ebbtide.runtime.controller import Context

__all__ = ["gather", "known_sum"]


def gather(context: Context[ScratchSettings], labels: str, top: int) -> Obj:
    """What cannot be read is left unknown, with a warning. Only nodes and pods are a must."""
    kube, warnings = context.kube, []
    policies: list[Policy] = []
    records: dict[str, ScratchPressureView] = {}
    try:
        if policies := read_policies(kube):
            records = {each.name: each for each in kube.read_all(ScratchPressureView)}
    except ApiError as error:
        warnings.append(f"The figures may lack what policies say: {error}")
    warnings += [f"The ScratchPolicy {each.name} is invalid: {each.problem}" for each in policies if each.problem]
    nodes: list[NodeUsage] = []
    for page in kube.pages(NODE, labels=labels, limit=100):
        nodes += cached_usages(context, map(NodeView, page["items"] or ()), policies)
    pods = [(node.name, pod) for node in nodes for pod in node.pods]
    protections = None
    try:
        protections = read_protections(kube, (pod for _, pod in pods))
    except ApiError as error:
        warnings.append(f"Who would go next is unknown: {error}")
    heaviest = sorted(pods, key=lambda each: (-_size(each[1]), -each[1].claim, str(each[1])))
    return {
        "nodes": [_node(node, protections, records.get(node.name)) for node in nodes],
        "namespaces": _namespaces([pod for _, pod in pods]),
        "heaviestPods": [_pod(pod, protections) | {"node": node} for node, pod in heaviest[:top]],
        "overLimit": [{"pod": str(pod), "message": message} for _, pod in heaviest for message in pod.over_limit],
        "warnings": warnings,
    }


def _size(pod: PodUsage) -> int:
    return (pod.used or 0) + (pod.on_image_disk or 0)


def _node(node: NodeUsage, protections: Protections | None, record: ScratchPressureView | None) -> Obj:
    found, going, obstacle = pressures(node, record.status_under(node.policy).signals if record else ()), None, ""
    if protections and found:
        _, going, obstacle = ranking.choose(node, protections, found, time.time(), record)
    elif protections and node.is_known:
        going = next(iter(ranking.rank(node, protections)), None)
    layers = known_sum(pod.on_image_disk for pod in node.pods)
    return {
        "name": node.name,
        "policy": node.policy.name if node.policy else None,
        "capacity": node.capacity,
        "allocatable": node.allocatable,
        "claimed": node.claimed,
        "used": node.used,
        "available": node.disk.available if node.disk else None,
        "imageDisk": node.image_disk._asdict() | {"used": layers} if node.image_disk else None,
        "pods": len(node.pods),
        "podsWithoutStats": sum(pod.used is None for pod in node.pods),
        "overcommitted": None if node.allocatable is None else node.is_overcommitted,
        "pressure": list(map(str, found)),
        "next": _pod(going, protections) if going else None,
        "obstacle": obstacle or None,
        "problem": node.problem or None,
    }


def _pod(pod: PodUsage, protections: Protections | None) -> Obj:
    return {
        "namespace": pod.namespace,
        "name": pod.name,
        "requested": pod.request,
        "claimed": pod.claim,
        "used": pod.used,
        "usedOnImageDisk": pod.on_image_disk,
        "idleWorkspace": pod.uid in protections.idle if protections else None,
        "stays": ranking.why_it_stays(pod, protections or Protections()) or None,
    }


def _namespaces(pods: list[PodUsage]) -> list[Obj]:
    grouped = defaultdict(list)
    for pod in pods:
        grouped[pod.namespace].append(pod)
    return [
        {
            "name": name,
            "claimed": sum(pod.claim for pod in members),
            "used": known_sum(pod.used for pod in members),
            "pods": len(members),
            "podsWithoutStats": sum(pod.used is None for pod in members),
        }
        for name, members in sorted(grouped.items())
    ]
