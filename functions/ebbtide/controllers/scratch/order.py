"""Who goes next."""

import math
from collections.abc import Collection
from typing import NamedTuple

from ebbtide.common.quantities import format_bytes
from ebbtide.controllers.scratch.guards import Guards
from ebbtide.controllers.scratch.pressure import Pressure, weight
from ebbtide.controllers.scratch.usage import NodeUsage, PodUsage

#: How long past its grace, or past being told to go, a pod is still expected to.
PATIENCE = 60


class Choice(NamedTuple):
    pressure: Pressure
    pod: PodUsage | None
    #: Why nobody goes.
    obstacle: str = ""


class Past(NamedTuple):
    """What has happened since the pressure began."""

    began_at: float = math.inf
    #: The UIDs of pods whose eviction was refused.
    refused: Collection[str] = ()


_NO_PAST = Past()


def why_it_stays(pod: PodUsage, guards: Guards) -> str:
    if pod.gone_by is not None:
        return "it is already stopping"
    # The kubelet takes these first, as its node is about to fail. We can wait for the numbers.
    if pod.used is None:
        return pod.protection or "it has no stats"
    return pod.protection or guards.objections.get(pod.uid, "")


def line(node: NodeUsage, guards: Guards, signal: str = "allocatable", refused: Collection[str] = ()) -> list[PodUsage]:
    """Idle workspaces, the largest first; then the kubelet's order: over its request, low priority, far over."""

    def place(pod: PodUsage) -> tuple[object, ...]:
        size = weight(pod, signal) or 0
        rank = (0, -size) if pod.uid in guards.idle else (1, size <= pod.request, pod.priority, pod.request - size)
        return pod.uid in refused, rank, str(pod)

    free = [pod for pod in node.pods if weight(pod, signal) and not why_it_stays(pod, guards)]
    return sorted((pod for pod in free if pod.workspace is None or pod.uid in guards.idle), key=place)


def choose(node: NodeUsage, guards: Guards, found: list[Pressure], now: float, past: Past = _NO_PAST) -> Choice:
    """For the first of the pressures that a pod's going would help."""
    choices = [_choose_for(node, guards, pressure, now, past) for pressure in found]
    return next((choice for choice in choices if choice.pod), choices[0])


def _choose_for(node: NodeUsage, guards: Guards, pressure: Pressure, now: float, past: Past) -> Choice:
    def total(pods: list[PodUsage]) -> int:
        return sum(weight(pod, pressure.signal) or 0 for pod in pods)

    freeing = total([pod for pod in node.pods if pod.gone_by is not None and now < pod.gone_by + PATIENCE])
    if freeing >= pressure.to_reclaim:
        return Choice(pressure, None, f"pods that are stopping will free {format_bytes(freeing)}")
    waiting = line(node, guards, pressure.signal, past.refused)
    if waiting and waiting[0].uid in guards.idle:
        return Choice(pressure, waiting[0])
    if node.disk_pressure:
        return Choice(pressure, None, "the kubelet reports DiskPressure, and is evicting by itself")
    # Images, or a pod that must stay, may be the cause. Emptying the node would then only do harm.
    needed = pressure.excess if pressure.excess > freeing else pressure.to_reclaim
    if freeing + total(waiting) <= needed:
        return Choice(pressure, None, _futility(node, guards, pressure.signal, total(waiting)))
    return Choice(pressure, _first(waiting, pressure.signal, pressure.to_reclaim - freeing, past.began_at))


def _first(waiting: list[PodUsage], signal: str, needed: int, began_at: float) -> PodUsage:
    """Passes over a newcomer if those whose turn will come anyway free enough without it.

    We taint no node, so an evicted pod's replacement may come back. It would head the line again, without end.
    """
    due, spare = [], -needed
    for pod in waiting:
        if spare < 0:
            due.append(pod)
            spare += weight(pod, signal) or 0
    for pod in due[:-1]:
        spare -= weight(pod, signal) or 0
        if spare < 0 or (pod.created_at or 0) <= began_at:
            return pod
    return due[-1]


def _futility(node: NodeUsage, guards: Guards, signal: str, spare: int) -> str:
    staying = [pod for pod in node.pods if weight(pod, signal) and why_it_stays(pod, guards)]
    words = f"all the pods that may go hold only {format_bytes(spare)}"
    if heaviest := max(staying, key=lambda pod: weight(pod, signal) or 0, default=None):
        size = format_bytes(weight(heaviest, signal) or 0)
        return f"{words}; {heaviest} holds {size}, but {why_it_stays(heaviest, guards)}"
    return words
