"""What `ebbtide recommend` shows of a workload."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from ebbtide.cli.output import columns
from ebbtide.cli.recommend.advice import Plot, Workload
from ebbtide.common.times import format_duration
from ebbtide.kube.objects import Obj, compact
from ebbtide.recommender.amounts import CPU, RESOURCES

_BARS = "▁▂▃▄▅▆▇█"
_HEADER = ("CONTAINER", "RESOURCE", "PODS", "REQUESTED", "USED", "RECOMMENDED", "BASED ON", "HISTORY")


def table(workloads: Sequence[Workload]) -> str:
    rows: list[list[object]] = [["VPA" if workloads[0].vpa else "WORKLOAD", *_HEADER]]
    saved: Counter[str] = Counter()
    short: Counter[str] = Counter()
    for workload in workloads:
        rows += [[workload.title or None, *row] for row in _rows(workload)]
        for container in workload.containers:
            for requests in container.requests:
                for resource in requests.keys() & container.target.keys():
                    difference = requests[resource] - container.target[resource]
                    (saved if difference > 0 else short)[resource] += abs(difference)
    has_titles = len(workloads) > 1 or workloads[0].namespace
    return "\n".join([columns(row if has_titles else row[1:] for row in rows), "", _total(saved, short, workloads)])


def combined(workloads: Sequence[Workload]) -> Obj:
    """The same form as one VPA's recommendation, in which each entry also says whose it is and what it rests on."""
    entries = []
    for each in workloads:
        whose = compact(namespace=each.namespace, **{"vpa" if each.vpa else "workload": each.name})
        histories = {container.name: container.history_json() for container in each.containers}
        for entry in each.recommendation.get("containerRecommendations") or ():
            entries.append(whose | entry | compact(history=histories.get(entry.get("containerName"))))
    return {"containerRecommendations": entries}


def _rows(workload: Workload) -> Iterator[list[object]]:
    if not workload.containers:
        yield [None] * (len(_HEADER) - 1) + [workload.problem]
    for container in workload.containers:
        for resource, target in container.target.items():
            plot, basis = container.plots.get(resource, ()), container.basis.get(resource)
            requested = _span(resource, [each.get(resource) for each in container.requests])
            figures = requested, _span(resource, plot), _rounded(resource, target)
            based_on = basis and format_duration(basis.seconds) + ("" if basis.is_enough else ", too little")
            yield [container.name, resource, len(container.requests), *figures, based_on, _drawn(plot) or None]


def _total(saved: Counter[str], short: Counter[str], workloads: Sequence[Workload]) -> str:
    def both(amounts: Counter[str]) -> str:
        return " and ".join(f"{_rounded(resource, amounts[resource])} {resource}" for resource in RESOURCES)

    if saved or short:
        return f"Could save {both(saved)} over all pods." + (f" Others need {both(short)} more." if +short else "")
    if not any(workload.containers for workload in workloads):
        return "No savings to tell: nothing is recommended yet."
    if any(workload.vpa or workload.target for workload in workloads):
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
