"""Usage, as metrics.k8s.io and kubelets report it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ebbtide.common.times import parse_time
from ebbtide.kube.objects import Obj, dig
from ebbtide.recommender.amounts import CPU, MEMORY, from_quantity

_MALFORMED = (ValueError, TypeError, KeyError)


class Sample(NamedTuple):
    pod: str
    container: str
    resource: str
    at: float
    amount: int


def from_pod_metrics(metrics: Obj) -> Iterator[Sample]:
    for container in metrics.get("containers") or ():
        for resource in (CPU, MEMORY):
            with suppress(*_MALFORMED):
                at, used = metrics["timestamp"], container["usage"][resource]
                yield from _sample(metrics["metadata"]["name"], container["name"], resource, at, used)


def from_summary(summary: Obj) -> dict[tuple[str, str], list[Sample]]:
    """By namespace and pod."""
    found: dict[tuple[str, str], list[Sample]] = {}
    pods = summary.get("pods")
    for pod in pods if isinstance(pods, list) else ():
        with suppress(*_MALFORMED):
            name = dig(pod, "podRef", "name")
            samples = found.setdefault((dig(pod, "podRef", "namespace"), name), [])
            for container in dig(pod, "containers") or ():
                for resource, field, unit in ((CPU, "usageNanoCores", "n"), (MEMORY, "workingSetBytes", "")):
                    with suppress(*_MALFORMED):
                        at, used = container[resource]["time"], f"{container[resource][field]}{unit}"
                        samples += _sample(name, container["name"], resource, at, used)
    return found


def _sample(pod: str, container: str, resource: str, at: str, used: object) -> list[Sample]:
    """No process lives in 0 bytes. That means not yet measured, and would blank the day's peak."""
    amount = from_quantity(resource, used)
    is_known = not str(used).startswith("-") and (amount > 0 or resource == CPU)
    return [Sample(pod, container, resource, parse_time(at), amount)] if is_known else []
