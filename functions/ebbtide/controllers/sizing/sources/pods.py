"""The little that sizing keeps of a pod, and an index by which selectors find them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from ebbtide.common.times import parse_time
from ebbtide.kube.objects import Obj, annotation, dig, is_deleting
from ebbtide.kube.selectors import Selector
from ebbtide.recommender.amounts import MEMORY, Amounts, from_quantities, from_quantity


class Oom(NamedTuple):
    container: str
    at: float
    #: What the container had.
    memory: int


@dataclass(frozen=True, slots=True)
class Pod:
    name: str
    labels: dict[str, str]
    node: str
    #: Running, and not on its way out.
    is_live: bool
    is_evicted: bool
    #: By container. Init containers, and so native sidecars, are not sized.
    requests: dict[str, Amounts]
    ooms: Sequence[Oom]

    @classmethod
    def of(cls, pod: Obj) -> "Pod":
        spec, status = pod["spec"], pod.get("status", {})
        requests = {each["name"]: from_quantities(dig(each, "resources", "requests")) for each in spec["containers"]}
        return cls(
            pod["metadata"]["name"],
            pod["metadata"].get("labels", {}),
            spec.get("nodeName", ""),
            status.get("phase") == "Running" and not is_deleting(pod),
            status.get("reason") == "Evicted",
            requests,
            tuple(_kills(status, requests)),
        )


def _kills(status: Obj, requests: dict[str, Amounts]) -> Iterator[Oom]:
    for container in status.get("containerStatuses", ()):
        for state in ("lastState", "state"):
            ended = dig(container, state, "terminated") or {}
            if ended.get("reason") == "OOMKilled" and ended.get("finishedAt"):
                # During a resize, the spec says what the container is going to have.
                had = from_quantities(dig(container, "resources", "requests")) or requests.get(container["name"], {})
                yield Oom(container["name"], parse_time(ended["finishedAt"]), had.get(MEMORY, 0))


def evictions(event: Obj) -> Iterator[Oom]:
    """Those for memory. What the container used then stands in for its request."""
    keys = ("offending_containers", "offending_containers_usage", "starved_resource")
    containers, usage, resources = ((annotation(event, key) or "").split(",") for key in keys)
    if len(resources) == 1:  # The kubelet names it once, however many containers there are.
        resources *= len(containers)
    with suppress(ValueError):
        for container, used, starved in list(zip(containers, usage, resources, strict=True)):
            if starved == MEMORY:
                yield Oom(container, parse_time(event["metadata"]["creationTimestamp"]), from_quantity(MEMORY, used))


class Index:
    """Without it, a namespace would cost its VPAs times its pods."""

    def __init__(self, pods: Iterable[Pod]) -> None:
        self._all = list(pods)
        self._by_label: dict[tuple[str, str], list[Pod]] = {}
        for pod in self._all:
            for label in pod.labels.items():
                self._by_label.setdefault(label, []).append(pod)

    def matching(self, selector: Selector) -> list[Pod]:
        exact = [(term.key, term.values[0]) for term in selector if term.operator == "In" and len(term.values) == 1]
        fewest = min((self._by_label.get(label, []) for label in exact), key=len, default=self._all)
        return [pod for pod in fewest if all(term.matches(pod.labels) for term in selector)]
