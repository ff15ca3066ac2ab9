"""Workloads for `ebbtide recommend`, from a file of samples or from a cluster."""

from collections.abc import Iterator, Sequence

from ebbtide.cli.recommend.report import Container, Plot, Workload
from ebbtide.cli.recommend.samples import Row
from ebbtide.controllers.sizing import SizingSettings, VpaUsage, read_usage, recommendation
from ebbtide.kube.client import Kube
from ebbtide.kube.objects import compact
from ebbtide.recommender.amounts import CPU, MEMORY
from ebbtide.recommender.history import HOURS_SHOWN, History
from ebbtide.resources.sizing.view import VpaView

# A pod that was sampled this close to the end of a file counts as still there.
_PRESENT_SECONDS = 120


def from_rows(rows: Sequence[Row], settings: SizingSettings) -> Workload:
    """The rows are of one workload, as if one VPA covered them all."""
    by_container: dict[str, list[Row]] = {}
    for row in rows:
        by_container.setdefault(row.container, []).append(row)
    histories = {name: History.new(settings) for name in by_container}
    for row in rows:
        if row.cpu is not None:
            histories[row.container].add_cpu(row.pod, row.at, row.cpu)
        if row.memory:  # As in a cluster, 0 means not yet measured. It would blank the day's peak.
            histories[row.container].add_memory(row.pod, row.at, row.memory)
    no_policy, containers = VpaView({"metadata": {}}), []
    recommended = recommendation(no_policy, histories, histories, settings, floor_unmeasured=True)
    for name, target in no_policy.with_status({"recommendation": recommended}).recommended_requests.items():
        own, measured = by_container[name], histories[name].measured()
        requested = {row.pod: compact(cpu=row.cpu_request, memory=row.memory_request) for row in own if any(row[-2:])}
        present = {row.pod for row in own if row.at >= own[-1].at - _PRESENT_SECONDS}
        plots = {resource: _plot(own, resource) for resource in (CPU, MEMORY)}
        known = {resource: target[resource] for resource in measured}
        containers.append(Container(name, known, [requested.get(pod, {}) for pod in present], plots))
    return Workload(recommended, containers)


def _plot(rows: Sequence[Row], resource: str) -> Plot:
    start, length = rows[0].at, rows[-1].at - rows[0].at
    peaks: list[int | None] = [None] * min(HOURS_SHOWN, len({row.at for row in rows}))
    for row in rows:
        if (used := getattr(row, resource)) is not None:
            slot = min(int((row.at - start) / (length or 1) * len(peaks)), len(peaks) - 1)
            peaks[slot] = max(peaks[slot] or 0, used)
    return peaks


def from_vpa(usage: VpaUsage) -> Workload:
    """What its status says, whichever recommender wrote it."""
    containers = []
    for name, target in usage.vpa.recommended_requests.items():
        hourly = usage.histories[name].hourly if name in usage.histories else {}
        plots = {resource: _last_hours(peaks) for resource, peaks in hourly.items()}
        requests = [pod.requests[name] for pod in usage.live_pods if name in pod.requests]
        containers.append(Container(name, target, requests, plots))
    return Workload(usage.vpa.recommendation, containers, usage.vpa, _problem(usage.vpa))


def _last_hours(peaks: dict[int, int]) -> Plot:
    last = max(peaks)
    return [peaks.get(hour) for hour in range(max(min(peaks), last - HOURS_SHOWN + 1), last + 1)]


def _problem(vpa: VpaView) -> str:
    found = map(vpa.condition, ("ConfigUnsupported", "FetchingHistory", "RecommendationProvided"))
    return next((each.message for each in found if each and each.message), "no recommender has served it yet")


def from_cluster(kube: Kube, namespace: str, vpas: Sequence[VpaView], settings: SizingSettings) -> Iterator[Workload]:
    return map(from_vpa, read_usage(kube, namespace, vpas, settings))
