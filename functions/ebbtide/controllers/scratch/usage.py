"""A node's local storage: what it offers, what its pods claim, and what they use. None stands for unknown."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ebbtide.common.quantities import format_bytes
from ebbtide.common.times import parse_time
from ebbtide.kube import conditions
from ebbtide.kube.kinds import DAEMON_SET
from ebbtide.kube.objects import Obj, annotation, dig
from ebbtide.pods import storage
from ebbtide.pods.storage import RESOURCE, stored_bytes
from ebbtide.resources import names
from ebbtide.resources.keep import is_kept
from ebbtide.resources.scratch.schema import Policy, parse_share

MIRROR = "kubernetes.io/config.mirror"
_CRITICAL_PRIORITY = 2_000_000_000
# Two readings of one disk are taken seconds apart, so they may differ by this share of it.
_DRIFT = 0.05


class Disk(NamedTuple):
    capacity: int
    available: int


@dataclass(frozen=True, slots=True)
class PodUsage:
    namespace: str
    name: str
    uid: str
    request: int = 0
    claim: int = 0
    priority: int = 0
    labels: dict[str, str] = field(default_factory=dict)
    #: Why it is never evicted, if the pod itself says so.
    protection: str = ""
    created_at: float | None = None
    #: When a pod that is stopping has used up its grace.
    gone_by: float | None = None
    #: On the node's disk.
    used: int | None = None
    #: Its writable layers, if they are on a disk of their own.
    on_image_disk: int | None = None
    over_limit: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def workspace(self) -> str | None:
        return self.labels.get(names.WORKSPACE_LABEL)


@dataclass(frozen=True)
class NodeUsage:
    name: str
    policy: Policy | None
    capacity: int | None
    allocatable: int | None
    pods: list[PodUsage]
    #: Whether the kubelet is already evicting.
    disk_pressure: bool = False
    disk: Disk | None = None
    #: Where writable layers go, if not to `disk`.
    image_disk: Disk | None = None
    #: By the node's clock.
    sampled_at: float | None = None
    #: Why there are no stats.
    problem: str = ""

    @property
    def claimed(self) -> int:
        return sum(pod.claim for pod in self.pods)

    @property
    def used(self) -> int | None:
        """By the pods that have stats, and so at least this much."""
        return None if self.problem else known_sum(pod.used for pod in self.pods)

    @property
    def is_overcommitted(self) -> bool:
        return self.allocatable is not None and self.claimed > self.allocatable


def known_sum(amounts: Iterable[int | None]) -> int | None:
    """Unknown only if all are."""
    given = list(amounts)
    known = [amount for amount in given if amount is not None]
    return sum(known) if known or not given else None


def capacity(node: Obj) -> int | None:
    return stored_bytes(dig(node, "status", "capacity", RESOURCE)) or None


def allocatable(node: Obj, policy: Policy | None) -> int | None:
    """The node's figure already lacks the kubelet's threshold, so the policy's counts only where it leaves less."""
    size, own = capacity(node), dig(node, "status", "allocatable", RESOURCE)
    if size is None or own is None:
        return None
    threshold, reserve = (policy.spec.threshold, policy.spec.reserve) if policy else (0, 0)
    return max(0, min(stored_bytes(own), size - parse_share(threshold, size)) - parse_share(reserve, size))


def account(node: Obj, policy: Policy | None, pods: Iterable[Obj], summary: Obj, problem: str = "") -> NodeUsage:
    """`summary` is the kubelet's, any part of which may be missing."""
    disk = _disk(dig(summary, "node", "fs"))
    layers = _disk(dig(summary, "node", "runtime", "containerFs")) or _disk(dig(summary, "node", "runtime", "imageFs"))
    separate = disk is not None and layers is not None and not _same(disk, layers)
    stats = _by(summary.get("pods"), "podRef", "uid")
    return NodeUsage(
        node["metadata"]["name"],
        policy,
        capacity(node),
        allocatable(node, policy),
        [
            # The kubelet knows a static pod by the UID that its mirror notes.
            _measured(pod, stats.get(annotation(pod, MIRROR) or pod["metadata"]["uid"]), separate, policy)
            for pod in pods
            if dig(pod, "status", "phase") not in ("Succeeded", "Failed")
        ],
        conditions.holds(node, "DiskPressure"),
        disk,
        layers if separate else None,
        _time(dig(summary, "node", "fs", "time")),
        problem,
    )


def _measured(pod: Obj, stats: Obj | None, separate: bool, policy: Policy | None) -> PodUsage:
    metadata, spec = pod["metadata"], pod["spec"]
    usage = PodUsage(
        metadata["namespace"],
        metadata["name"],
        metadata["uid"],
        request=storage.request(spec),
        claim=storage.claim(spec),
        priority=spec.get("priority", 0),
        labels=metadata.get("labels", {}),
        protection=_protection(pod, policy),
        created_at=_time(metadata.get("creationTimestamp")),
        gone_by=_time(metadata.get("deletionTimestamp")),
    )
    if stats is None or (total := _used(stats.get(RESOURCE))) is None:
        return usage
    layers = sum(_used(each.get("rootfs")) or 0 for each in _by(stats.get("containers"), "name").values())
    return replace(
        usage,
        used=max(0, total - layers) if separate else total,
        on_image_disk=layers if separate else None,
        over_limit=tuple(_over_limit(spec, stats, total, separate)),
    )


def _protection(pod: Obj, policy: Policy | None) -> str:
    owners = pod["metadata"].get("ownerReferences", ())
    if annotation(pod, MIRROR) is not None:
        return "it is a static pod"
    if pod["spec"].get("priority", 0) >= _CRITICAL_PRIORITY:
        return "it is critical"
    # Other controllers' DaemonSets, too, would only put the pod back.
    if any(owner["kind"] == DAEMON_SET.name for owner in owners):
        return "it belongs to a DaemonSet"
    if is_kept(pod):
        return f"it has {names.KEEP}"
    if any(owner.get("controller") for owner in owners) or (policy and policy.spec.evict_pods_without_controller):
        return ""
    return "it has no controller that would make it again"


def _over_limit(spec: Obj, stats: Obj, total: int, separate: bool) -> Iterator[str]:
    volumes, containers = _by(stats.get("volume"), "name"), _by(stats.get("containers"), "name")
    checks = [(f"emptyDir {name}", _used(volumes.get(name)), n) for name, n in storage.size_limits(spec).items()]
    checks.append(("the pod", total, storage.limit(spec)))
    for container in storage.running_containers(spec):
        parts = [_used(dig(containers, container["name"], part)) for part in ["logs", "rootfs"][: 1 if separate else 2]]
        checks.append((f"container {container['name']}", known_sum(parts), storage.limit_of(container)))
    for what, used, limit in checks:
        if used and 0 < limit < used:
            yield f"{what} uses {format_bytes(used)}, over its limit of {format_bytes(limit)}"


def _same(one: Disk, other: Disk) -> bool:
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
