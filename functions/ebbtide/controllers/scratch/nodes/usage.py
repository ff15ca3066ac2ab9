"""A node's local storage: what it offers, what its pods claim, and what they use. None stands for unknown."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from ebbtide.common.quantities import format_bytes
from ebbtide.controllers.scratch.nodes.summary import Disk, PodStats, Summary
from ebbtide.controllers.scratch.nodes.view import NodeView, PodView
from ebbtide.resources import names
from ebbtide.resources.keep import is_kept
from ebbtide.resources.scratch.schema import Policy, parse_share
from ebbtide.resources.scratch.view import POD_FORM, PodName

_CRITICAL_PRIORITY = 2_000_000_000


@dataclass(frozen=True, slots=True)
class PodUsage:
    namespace: str
    name: str
    uid: str
    request: int = 0
    claim: int = 0
    priority: int = 0
    labels: Mapping[str, str] = field(default_factory=dict)
    #: Why it is never evicted, if the pod itself says so.
    protection: str = ""
    created_at: float = 0
    #: When a pod that is stopping has used up its grace.
    gone_by: float | None = None
    #: On the node's disk.
    used: int | None = None
    #: Its writable layers, if they are on a disk of their own.
    on_image_disk: int | None = None
    over_limit: tuple[str, ...] = ()

    def __str__(self) -> str:
        return POD_FORM.encode(PodName(self.namespace, self.name))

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
    def is_known(self) -> bool:
        return None not in (self.allocatable, self.used, self.disk, self.sampled_at)

    @property
    def is_overcommitted(self) -> bool:
        return self.allocatable is not None and self.claimed > self.allocatable


def known_sum(amounts: Iterable[int | None]) -> int | None:
    """Unknown only if all are."""
    given = list(amounts)
    known = [amount for amount in given if amount is not None]
    return sum(known) if known or not given else None


def allocatable(node: NodeView, policy: Policy | None) -> int | None:
    """The node's figure already lacks the kubelet's threshold, so the policy's counts only where it leaves less."""
    size, own = node.capacity, node.allocatable
    if size is None or own is None:
        return None
    threshold, reserve = (policy.spec.threshold, policy.spec.reserve) if policy else (0, 0)
    return max(0, min(own, size - parse_share(threshold, size)) - parse_share(reserve, size))


def account(
    node: NodeView, policy: Policy | None, pods: Iterable[PodView], summary: Summary, problem: str = ""
) -> NodeUsage:
    return NodeUsage(
        node.name,
        policy,
        node.capacity,
        allocatable(node, policy),
        [_pod_usage(pod, summary, policy) for pod in pods if not pod.is_finished],
        node.holds("DiskPressure"),
        summary.disk,
        summary.image_disk,
        summary.sampled_at,
        problem,
    )


def _pod_usage(pod: PodView, summary: Summary, policy: Policy | None) -> PodUsage:
    usage = PodUsage(
        pod.namespace,
        pod.name,
        pod.uid,
        request=pod.request,
        claim=pod.claim,
        priority=pod.priority,
        labels=pod.labels,
        protection=_protection(pod, policy),
        created_at=pod.created_at,
        gone_by=pod.deleted_at,
    )
    if (stats := summary.pods.get(pod.static_uid or pod.uid)) is None:
        return usage
    separate, layers = summary.image_disk is not None, sum(filter(None, stats.layers.values()))
    return replace(
        usage,
        used=max(0, stats.total - layers) if separate else stats.total,
        on_image_disk=layers if separate else None,
        over_limit=tuple(_over_limit(pod, stats, separate)),
    )


def _protection(pod: PodView, policy: Policy | None) -> str:
    if pod.static_uid is not None:
        return "it is a static pod"
    if pod.priority >= _CRITICAL_PRIORITY:
        return "it is critical"
    if pod.belongs_to_daemon_set:
        return "it belongs to a DaemonSet"
    if is_kept(pod):
        return f"it has {names.KEEP}"
    if pod.has_controller or (policy and policy.spec.evict_pods_without_controller):
        return ""
    return "it has no controller that would make it again"


def _over_limit(pod: PodView, stats: PodStats, separate_image_disk: bool) -> Iterator[str]:
    checks = [(f"emptyDir {name}", stats.volumes.get(name), limit) for name, limit in pod.volume_limits.items()]
    checks.append(("the pod", stats.total, pod.limit))
    for name, limit in pod.container_limits.items():
        layer = None if separate_image_disk else stats.layers.get(name)
        checks.append((f"container {name}", known_sum([stats.logs.get(name), layer]), limit))
    for what, used, limit in checks:
        if used and 0 < limit < used:
            yield f"{what} uses {format_bytes(used)}, over its limit of {format_bytes(limit)}"
