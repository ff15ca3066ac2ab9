"""The figures of `ebbtide scratch report`, as data. Sizes are bytes, and None is unknown."""

import time
from collections import defaultdict

from ebbtide.controllers.scratch import order
from ebbtide.controllers.scratch.guards import Guards, read_guards
from ebbtide.controllers.scratch.measure import read_policies, survey
from ebbtide.controllers.scratch.observe import past_of, status_of
from ebbtide.controllers.scratch.pressure import is_known, pressures
from ebbtide.controllers.scratch.settings import ScratchSettings
from ebbtide.controllers.scratch.usage import NodeUsage, PodUsage, known_sum
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import NODE
from ebbtide.kube.objects import Obj
from ebbtide.resources.kinds import SCRATCH_PRESSURE
from ebbtide.resources.scratch.schema import Policy
from ebbtide.runtime.controller import Context


def gather(context: Context[ScratchSettings], labels: str, top: int) -> Obj:
    """What cannot be read is left unknown, with a warning. Only nodes and pods are a must."""
    kube, warnings = context.kube, []
    policies: list[Policy] = []
    records: dict[str, Obj] = {}
    try:
        if policies := read_policies(kube):
            records = {each["metadata"]["name"]: each for each in kube.items(SCRATCH_PRESSURE)}
    except ApiError as error:
        warnings.append(f"The figures may lack what policies say: {error}")
    warnings += [f"The ScratchPolicy {each.name} is invalid: {each.problem}" for each in policies if each.problem]
    pages = kube.pages(NODE, labels=labels, limit=100)
    nodes = [node for page in pages for node in survey(context, page["items"] or (), policies)]
    pods = [(node.name, pod) for node in nodes for pod in node.pods]
    guards = None
    try:
        guards = read_guards(kube, (pod for _, pod in pods))
    except ApiError as error:
        warnings.append(f"Who would go next is unknown: {error}")
    heaviest = sorted(pods, key=lambda each: (-_size(each[1]), -each[1].claim, str(each[1])))
    return {
        "nodes": [_node(node, guards, records.get(node.name)) for node in nodes],
        "namespaces": _namespaces([pod for _, pod in pods]),
        "heaviestPods": [_pod(pod, guards) | {"node": node} for node, pod in heaviest[:top]],
        "overLimit": [{"pod": str(pod), "message": words} for _, pod in heaviest for words in pod.over_limit],
        "warnings": warnings,
    }


def _size(pod: PodUsage) -> int:
    return (pod.used or 0) + (pod.on_image_disk or 0)


def _node(node: NodeUsage, guards: Guards | None, record: Obj | None) -> Obj:
    found, going, obstacle = pressures(node, status_of(record, node.policy).signals), None, ""
    if guards and found:
        _, going, obstacle = order.choose(node, guards, found, time.time(), past_of(record))
    elif guards and is_known(node):
        going = next(iter(order.line(node, guards)), None)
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
        "next": _pod(going, guards) if going else None,
        "obstacle": obstacle or None,
        "problem": node.problem or None,
    }


def _pod(pod: PodUsage, guards: Guards | None) -> Obj:
    return {
        "namespace": pod.namespace,
        "name": pod.name,
        "requested": pod.request,
        "claimed": pod.claim,
        "used": pod.used,
        "usedOnImageDisk": pod.on_image_disk,
        "idleWorkspace": pod.uid in guards.idle if guards else None,
        "stays": order.why_it_stays(pod, guards or Guards()) or None,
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
