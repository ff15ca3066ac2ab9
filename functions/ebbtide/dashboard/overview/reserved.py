"""The CPU and memory that pods reserve."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from ebbtide.kube.objects import Obj, dig
from ebbtide.pods.storage import running_containers
from ebbtide.recommender.amounts import CPU, MEMORY, from_quantity, truncated

# Thousands of pods ask for the same few quantities.
_amount = lru_cache(maxsize=256)(from_quantity)


class Reserved(NamedTuple):
    millicores: int
    memory: int


def by_pod(spec: Obj) -> Reserved:
    return Reserved(_request(spec, CPU), _request(spec, MEMORY))


def total(parts: Iterable[Reserved]) -> Reserved:
    return Reserved(*map(sum, zip(Reserved(0, 0), *parts, strict=True)))


def _request(spec: Obj, resource: str) -> int:
    """A request of the pod as a whole stands for those of its containers."""
    path = "resources", "requests", resource
    quantities = [whole] if (whole := dig(spec, *path)) else [dig(each, *path) for each in running_containers(spec)]
    return truncated(sum(_amount(resource, str(each)) for each in quantities if each))
