"""Advice from a file of samples, from Prometheus, or from a VPA."""

import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from ebbtide.cli.recommend.advice import Basis, Container, Plot, Workload
from ebbtide.cli.recommend.layouts import NO_POD
from ebbtide.cli.recommend.samples import Row
from ebbtide.controllers.sizing import SizingSettings, VpaUsage, read_history, read_usage, recommendation
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj, compact
from ebbtide.recommender.amounts import CPU, MEMORY, RESOURCES, Amounts, from_quantity, to_quantity, truncated
from ebbtide.recommender.estimate import capped, rounded_up
from ebbtide.recommender.history import HOURS_SHOWN, History
from ebbtide.resources.sizing.view import VpaView
from ebbtide.resources.sizing.workloads import WorkloadView, workload_of

# A pod that was sampled this close to the end of a file counts as still there.
_PRESENT_SECONDS = 120


class Whose(NamedTuple):
    namespace: str
    name: str
    kind: Kind | None


def by_workload(rows: Sequence[Row]) -> dict[Whose, list[Row]]:
    groups: dict[Whose, list[Row]] = {}
    from_name = cache(workload_of)
    for row in rows:
        name, kind = ("", None) if row.pod == NO_POD else from_name(row.pod)
        whose = Whose(row.namespace, row.workload, None) if row.workload else Whose(row.namespace, name, kind)
        groups.setdefault(whose, []).append(row)
    return dict(sorted(groups.items(), key=lambda group: group[0][:2]))


def from_rows(rows: Sequence[Row], settings: SizingSettings) -> Workload:
    """The rows are of one workload, in order of time."""
    by_container: dict[str, list[Row]] = {}
    for row in rows:
        by_container.setdefault(row.container, []).append(row)
    histories = {name: History.new(settings) for name in by_container}
    for row in rows:
        if row.cpu is not None:
            histories[row.container].add_cpu(row.pod, row.at, row.cpu)
        if row.memory:  # As in a cluster, 0 means not yet measured. It would blank the day's peak.
            histories[row.container].add_memory(row.pod, row.at, row.memory)
    no_policy = VpaView({"metadata": {}})
    recommended = recommendation(no_policy, histories, histories, settings)
    for entry in recommended.get("containerRecommendations", ()):
        _cover(entry, max(row.memory or 0 for row in by_container[entry["containerName"]]), settings)
    targets = no_policy.with_status({"recommendation": recommended}).recommended_requests
    return Workload(recommended, [_container(name, target, by_container[name]) for name, target in targets.items()])


def _cover(entry: Obj, peak: int, settings: SizingSettings) -> None:
    """The VPA's arithmetic forgets a peak within days, and counts on a restart to raise the request. A commit stays."""
    if not peak or from_quantity(MEMORY, entry["uncappedTarget"][MEMORY]) >= peak:
        return
    enough = rounded_up(truncated(peak * (1 + settings.recommendation_margin_fraction)), settings.round_memory_bytes)
    for part, least in (("lowerBound", peak), ("target", enough), ("upperBound", enough), ("uncappedTarget", enough)):
        most = {} if part == "uncappedTarget" else settings.max_allowed
        amounts = capped({MEMORY: from_quantity(MEMORY, entry[part][MEMORY])}, {MEMORY: least}, most)
        entry[part][MEMORY] = to_quantity(MEMORY, amounts[MEMORY])


def _container(name: str, target: Amounts, rows: Sequence[Row]) -> Container:
    requested: dict[str, Amounts] = {}
    for row in (row for row in rows if row.cpu_request or row.memory_request):
        requested.setdefault(row.pod, {}).update(compact(cpu=row.cpu_request, memory=row.memory_request))
    present = {row.pod for row in rows if row.at >= rows[-1].at - _PRESENT_SECONDS}
    times = {CPU: {row.at for row in rows if row.cpu is not None}, MEMORY: {row.at for row in rows if row.memory}}
    return Container(
        name,
        target,
        [requested.get(pod, {}) for pod in present],
        {resource: _plot(rows, resource) for resource in RESOURCES},
        {resource: Basis(max(ats) - min(ats), len(ats)) for resource, ats in times.items() if ats},
        max(row.memory or 0 for row in rows),
    )


def from_prometheus(
    kube: Kube, settings: SizingSettings, wanted: Sequence[WorkloadView], among: Sequence[WorkloadView]
) -> Iterator[Workload]:
    in_order = sorted(wanted, key=lambda each: (each.namespace, each.name))
    for namespace, group in itertools.groupby(in_order, lambda each: each.namespace):
        beside = [each for each in among if each.namespace == namespace]
        for target, pods, samples in read_history(kube, settings, list(group), beside, time.time()):
            rows = [
                Row(at, pod, container, amount if resource == CPU else None, amount if resource == MEMORY else None)
                for resource, pod, container, at, amount in samples
            ]
            found = from_rows(sorted(rows, key=lambda row: row.at), settings)
            for container in found.containers:
                container.requests = [pod.requests[container.name] for pod in pods if container.name in pod.requests]
            problem = "Prometheus has no samples of its pods"
            yield replace(found, namespace=namespace, name=target.name, target=target, problem=problem)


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
        container = Container(name, target, [pod.requests[name] for pod in usage.live_pods if name in pod.requests])
        if history := usage.histories.get(name):
            container.plots = {resource: _last_hours(peaks) for resource, peaks in history.hourly.items()}
            container.basis = dict.fromkeys(target, Basis((history.last or 0) - (history.first or 0), history.count))
            container.memory_peak = history.memory_peak
        containers.append(container)
    vpa = usage.vpa
    return Workload(vpa.recommendation, containers, vpa.namespace, vpa.name, vpa, problem=_problem(vpa))


def _last_hours(peaks: dict[int, int]) -> Plot:
    last = max(peaks)
    return [peaks.get(hour) for hour in range(max(min(peaks), last - HOURS_SHOWN + 1), last + 1)]


def _problem(vpa: VpaView) -> str:
    found = map(vpa.condition, ("ConfigUnsupported", "FetchingHistory", "RecommendationProvided"))
    return next((each.message for each in found if each and each.message), "no recommender has served it yet")


def from_cluster(kube: Kube, namespace: str, vpas: Sequence[VpaView], settings: SizingSettings) -> Iterator[Workload]:
    return map(from_vpa, read_usage(kube, namespace, vpas, settings))
