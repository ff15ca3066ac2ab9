"""Whether a node is short of local storage, and by how much."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ebbtide.common.quantities import format_bytes
from ebbtide.controllers.scratch.nodes.usage import NodeUsage, PodUsage
from ebbtide.resources.scratch.schema import ScratchSpec, parse_share


@dataclass(frozen=True)
class Pressure:
    signal: str
    #: How far the node is past the threshold; 0 or less once only the minimum reclaim is left to do.
    excess: int
    minimum_reclaim: int
    figures: str

    @property
    def to_reclaim(self) -> int:
        return self.excess + self.minimum_reclaim

    def __str__(self) -> str:
        return f"{self.figures}, so {format_bytes(self.to_reclaim)} is to be reclaimed"


def pressures(node: NodeUsage, held: Collection[str] = ()) -> list[Pressure]:
    """The signals that trip now, and those of `held` that have yet to reach the minimum reclaim."""
    found = _signals(node) if node.is_known else ()
    return [each for each in found if (each.to_reclaim if each.signal in held else each.excess) > 0]


def bytes_on(pod: PodUsage, signal: str) -> int:
    """What the pod is known to have on the disk that the signal is about."""
    return (pod.on_image_disk if signal == "imageDisk" else pod.used) or 0


def _signals(node: NodeUsage) -> Iterator[Pressure]:
    spec = node.policy.spec if node.policy else ScratchSpec()
    used, allocatable = node.used or 0, node.allocatable or 0
    figures = f"pods use {format_bytes(used)} of {format_bytes(allocatable)} allocatable"
    if node.image_disk:
        figures += " (their writable layers count against the separate image disk)"
    yield Pressure("allocatable", used - allocatable, parse_share(spec.minimum_reclaim, node.capacity or 0), figures)
    for signal, disk, name in (
        ("nodeDisk", node.disk, "the node's disk"),
        ("imageDisk", node.image_disk, "the separate image disk, which holds the writable layers,"),
    ):
        if disk and (threshold := parse_share(spec.threshold, disk.capacity)):
            figures = f"{name} has {format_bytes(disk.available)} free against a threshold of {format_bytes(threshold)}"
            minimum = parse_share(spec.minimum_reclaim, disk.capacity)
            yield Pressure(signal, threshold - disk.available, minimum, figures)
