"""What `ebbtide recommend` shows of a workload."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ebbtide.cli.output import columns
from ebbtide.common.errors import BadInput
from ebbtide.kube.objects import Obj
from ebbtide.recommender.amounts import CPU, RESOURCES, Amounts, from_quantities, to_quantities
from ebbtide.resources.sizing.view import VpaView
from ebbtide.resources.sizing.workloads import DEPLOYMENT, WorkloadView, template_path

_BARS = "▁▂▃▄▅▆▇█"
#: The peak of each stretch of time, or None where there is no sample.
Plot = Sequence[int | None]


@dataclass
class Container:
    name: str
    target: Amounts
    #: One for each of its pods.
    requests: list[Amounts] = field(default_factory=list)
    plots: dict[str, Plot] = field(default_factory=dict)


@dataclass
class Workload:
    recommendation: Obj
    containers: list[Container]
    #: None for a file of samples.
    vpa: VpaView | None = None
    #: Why nothing is recommended.
    problem: str = ""


def table(workloads: Sequence[Workload]) -> str:
    rows: list[list[object]] = [["VPA", "CONTAINER", "RESOURCE", "PODS", "REQUESTED", "USED", "RECOMMENDED", "HISTORY"]]
    saved: Counter[str] = Counter()
    short: Counter[str] = Counter()
    for workload in workloads:
        title = f"{workload.vpa.namespace}/{workload.vpa.name}" if workload.vpa else ""
        rows += [[title, *row] for row in _rows(workload)]
        for container in workload.containers:
            for requests in container.requests:
                for resource in requests.keys() & container.target.keys():
                    difference = requests[resource] - container.target[resource]
                    (saved if difference > 0 else short)[resource] += abs(difference)
    has_vpas = any(workload.vpa for workload in workloads)
    return "\n".join([columns(row if has_vpas else row[1:] for row in rows), "", _total(saved, short, workloads)])


def combined(workloads: Sequence[Workload]) -> Obj:
    """The same form as one VPA's recommendation, in which each entry also says whose it is."""
    entries = [
        {"namespace": each.vpa.namespace, "vpa": each.vpa.name} | entry
        for each in workloads
        if each.vpa
        for entry in each.recommendation.get("containerRecommendations") or ()
    ]
    return {"containerRecommendations": entries}


def _rows(workload: Workload) -> Iterator[list[object]]:
    if not workload.containers:
        yield [None] * 6 + [workload.problem]
    for container in workload.containers:
        for resource, target in container.target.items():
            plot = container.plots.get(resource, ())
            requested = _span(resource, [each.get(resource) for each in container.requests])
            figures = requested, _span(resource, plot), _rounded(resource, target)
            yield [container.name, resource, len(container.requests), *figures, _drawn(plot) or None]


def _total(saved: Counter[str], short: Counter[str], workloads: Sequence[Workload]) -> str:
    def both(amounts: Counter[str]) -> str:
        return " and ".join(f"{_rounded(resource, amounts[resource])} {resource}" for resource in RESOURCES)

    if saved or short:
        return f"Could save {both(saved)} over all pods." + (f" Others need {both(short)} more." if +short else "")
    if not any(workload.containers for workload in workloads):
        return "No savings to tell: nothing is recommended yet."
    if any(workload.vpa for workload in workloads):
        return "No savings to tell: no pod has a request."
    return "No savings to tell: the file has no columns cpu_request and memory_request."


def _span(resource: str, amounts: Plot) -> str | None:
    known = [amount for amount in amounts if amount is not None]
    return "-".join(dict.fromkeys(_rounded(resource, pick(known)) for pick in (min, max))) if known else None


def _rounded(resource: str, amount: int) -> str:
    return f"{amount}m" if resource == CPU else f"{math.ceil(amount / 2**20)}Mi"


def _drawn(plot: Plot) -> str:
    top = max(filter(None, plot), default=1)
    return "".join("·" if peak is None else _BARS[round(peak / top * (len(_BARS) - 1))] for peak in plot)


def patch_for(workload: Workload, target: WorkloadView | None) -> tuple[Obj, list[str]]:
    """A strategic merge patch that the API server accepts for `target`, if that is known, and what it had to leave."""
    template_limits = target.limits if target else {}
    containers, warnings = [], []
    for container in workload.containers:
        if target and container.name not in template_limits:
            warnings.append(f"{container.name} is not in the pod template, and was left out")
            continue
        limits = from_quantities(template_limits.get(container.name))
        requests = {
            resource: min(amount, limits.get(resource, amount)) for resource, amount in container.target.items()
        }
        warnings += [
            f"{container.name} needs more {resource} than its limit, which is all that it requests here"
            for resource in requests
            if requests[resource] < container.target[resource]
        ]
        containers.append({"name": container.name, "resources": {"requests": to_quantities(requests)}})
    if not containers:
        raise BadInput(f"there is nothing to patch: {workload.problem or 'no container has a recommendation'}")
    body: Obj = {"spec": {"containers": containers}}
    for key in reversed(template_path(target.kind if target else DEPLOYMENT)):
        body = {key: body}
    return body, warnings
