"""The figures for storage in a kubelet's summary. Any part may be missing or odd, and is then None."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from ebbtide.common.times import parse_time
from ebbtide.kube.objects import Obj, dig
from ebbtide.pods.storage import RESOURCE

# Two readings of one disk are taken seconds apart, so they may differ by this share of it.
_DRIFT = 0.05


class Disk(NamedTuple):
    capacity: int
    available: int


class PodStats(NamedTuple):
    """Bytes in use: in all, and by the name of the volume or the container."""

    total: int
    volumes: Mapping[str, int | None]
    logs: Mapping[str, int | None]
    layers: Mapping[str, int | None]


@dataclass(frozen=True)
class Summary:
    disk: Disk | None = None
    #: Where writable layers go, if not to `disk`.
    image_disk: Disk | None = None
    #: By the node's clock.
    sampled_at: float | None = None
    #: By UID.
    pods: Mapping[str, PodStats | None] = field(default_factory=dict)

    @classmethod
    def of(cls, answer: Obj) -> Self:
        node = answer.get("node")
        disk = _disk(dig(node, "fs"))
        layers = _disk(dig(node, "runtime", "containerFs")) or _disk(dig(node, "runtime", "imageFs"))
        pods = {uid: _pod(stats) for uid, stats in _by(answer.get("pods"), "podRef", "uid").items()}
        separate = disk is not None and layers is not None and not _is_same(disk, layers)
        return cls(disk, layers if separate else None, _time(dig(node, "fs", "time")), pods)


def _pod(stats: Obj) -> PodStats | None:
    if (total := _used(stats.get(RESOURCE))) is None:
        return None
    volumes, containers = _by(stats.get("volume"), "name"), _by(stats.get("containers"), "name")
    return PodStats(
        total,
        volumes={name: _used(each) for name, each in volumes.items()},
        logs={name: _used(each.get("logs")) for name, each in containers.items()},
        layers={name: _used(each.get("rootfs")) for name, each in containers.items()},
    )


def _is_same(one: Disk, other: Disk) -> bool:
    """No field says whether images have a disk of their own."""
    return one.capacity == other.capacity and abs(one.available - other.available) <= _DRIFT * one.capacity


def _disk(stats: object) -> Disk | None:
    size, available = _count(dig(stats, "capacityBytes")), _count(dig(stats, "availableBytes"))
    return Disk(size, available) if size and available is not None else None


def _used(stats: object) -> int | None:
    return _count(dig(stats, "usedBytes"))


def _count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 2**64 else None


def _time(text: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        return int(parse_time(text))
    return None


def _by(items: object, *key: str) -> dict[str, Obj]:
    return {
        name: item for item in (items if isinstance(items, list) else ()) if isinstance(name := dig(item, *key), str)
    }
