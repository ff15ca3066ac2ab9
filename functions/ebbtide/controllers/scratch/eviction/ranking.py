"""Ranks a node's pods for eviction, and chooses the one that goes next."""

import math
from collections.abc import Collection
from typing import NamedTuple

from ebbtide.common.quantities import format_bytes
from ebbtide.controllers.scratch.eviction.protection import Protections
from ebbtide.controllers.scratch.nodes.pressure import Pressure, bytes_on
from ebbtide.controllers.scratch.nodes.usage import NodeUsage, PodUsage
from ebbtide.resources.scratch.view import ScratchPressureView

#: How long past its grace period, or past being told to go, a pod is still expected to.
STOP_TIMEOUT = 60


class Choice(NamedTuple):
    pressure: Pressure
    pod: PodUsage | None
    #: Why no pod goes.
    obstacle: str = ""


def why_it_stays(pod: PodUsage, protections: Protections) -> str:
    if pod.gone_by is not None:
        return "it is already stopping"
    # The kubelet takes these first, as its node is about to fail. We can wait for the numbers.
    if pod.used is None:
        return pod.protection or "it has no stats"
    return pod.protection or protections.reasons.get(pod.uid, "")


def rank(
    node: NodeUsage, protections: Protections, signal: str = "allocatable", refused: Collection[str] = ()
) -> list[PodUsage]:
    """Idle workspaces, the largest first; then the kubelet's order: over its request, low priority, far over."""

    def place(pod: PodUsage) -> tuple[object, ...]:
        size = bytes_on(pod, signal)
        order = (
            (0, -size) if pod.uid in protections.idle else (1, size <= pod.request, pod.priority, pod.request - size)
        )
        return pod.uid in refused, order, str(pod)

    free = [pod for pod in node.pods if bytes_on(pod, signal) and not why_it_stays(pod, protections)]
    return sorted((pod for pod in free if pod.workspace is None or pod.uid in protections.idle), key=place)


def choose(
    node: NodeUsage, protections: Protections, found: list[Pressure], now: float, record: ScratchPressureView | None
) -> Choice:
    """For the first of the pressures that an eviction would help."""
    choices = [_choose_for(node, protections, pressure, now, record) for pressure in found]
    return next((choice for choice in choices if choice.pod), choices[0])


def _choose_for(
    node: NodeUsage, protections: Protections, pressure: Pressure, now: float, record: ScratchPressureView | None
) -> Choice:
    signal = pressure.signal
    stopping = [pod for pod in node.pods if pod.gone_by is not None and now < pod.gone_by + STOP_TIMEOUT]
    if (freeing := _total(stopping, signal)) >= pressure.to_reclaim:
        return Choice(pressure, None, f"pods that are stopping will free {format_bytes(freeing)}")
    ranked = rank(node, protections, signal, record.refused if record else ())
    if ranked and ranked[0].uid in protections.idle:
        return Choice(pressure, ranked[0])
    if node.disk_pressure:
        return Choice(pressure, None, "the kubelet reports DiskPressure, and is evicting by itself")
    # Images, or a pod that must stay, may be the cause. Emptying the node would then only do harm.
    needed = pressure.excess if pressure.excess > freeing else pressure.to_reclaim
    if freeing + (evictable := _total(ranked, signal)) <= needed:
        return Choice(pressure, None, _why_too_little(node, protections, signal, evictable))
    began_at = record.created_at if record else math.inf
    return Choice(pressure, _first(ranked, signal, pressure.to_reclaim - freeing, began_at))


def _total(pods: list[PodUsage], signal: str) -> int:
    return sum(bytes_on(pod, signal) for pod in pods)


def _first(ranked: list[PodUsage], signal: str, needed: int, began_at: float) -> PodUsage:
    """Skips a pod made after the pressure began, if those that have to go anyway free enough without it.

    We taint no node, so an evicted pod's replacement may come back. It would rank first again, without end.
    """
    due, spare = [], -needed
    for pod in ranked:
        if spare < 0:
            due.append(pod)
            spare += bytes_on(pod, signal)
    for pod in due[:-1]:
        spare -= bytes_on(pod, signal)
        if spare < 0 or pod.created_at <= began_at:
            return pod
    return due[-1]


def _why_too_little(node: NodeUsage, protections: Protections, signal: str, evictable: int) -> str:
    staying = [pod for pod in node.pods if bytes_on(pod, signal) and why_it_stays(pod, protections)]
    message = f"all the pods that may go hold only {format_bytes(evictable)}"
    if heaviest := max(staying, key=lambda pod: bytes_on(pod, signal), default=None):
        size = format_bytes(bytes_on(heaviest, signal))
        return f"{message}; {heaviest} holds {size}, but {why_it_stays(heaviest, protections)}"
    return message
