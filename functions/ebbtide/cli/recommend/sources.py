"""Workloads for `ebbtide recommend`, from a file of samples or from a cluster."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from ebbtide.cli.recommend.report import Container, Plot, Workload, targets
from ebbtide.cli.recommend.samples import Row
from ebbtide.common.documents import located
from ebbtide.common.errors import BadInput
from ebbtide.controllers.sizing import checkpoints
from ebbtide.controllers.sizing.observe import listed
from ebbtide.controllers.sizing.pods import Index, Pod
from ebbtide.controllers.sizing.recommend import recommendation
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.controllers.sizing.targets import Targets
from ebbtide.kube import conditions
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import POD
from ebbtide.kube.objects import Obj, compact, dig
from ebbtide.recommender.amounts import CPU, MEMORY
from ebbtide.recommender.history import HOURS_SHOWN, History
from ebbtide.resources.kinds import CHECKPOINT, VPA_CHECKPOINT

# A pod that was sampled this close to the end of a file counts as still there.
_PRESENT_SECONDS = 120


def from_rows(rows: Sequence[Row], settings: SizingSettings) -> Workload:
    """The rows are of one workload, as if one VPA covered them all."""
    by_container: dict[str, list[Row]] = {}
    for row in rows:
        by_container.setdefault(row.container, []).append(row)
    histories = {name: History.new(settings.tuning) for name in by_container}
    for row in rows:
        if row.cpu is not None:
            histories[row.container].add_cpu(row.pod, row.at, row.cpu)
        if row.memory:  # As in a cluster, 0 means not yet measured. It would blank the day's peak.
            histories[row.container].add_memory(row.pod, row.at, row.memory)
    recommended, containers = recommendation({}, histories, histories, settings, floor_unmeasured=True), []
    for name, target in targets(recommended).items():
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


def from_cluster(kube: Kube, namespace: str, vpas: Sequence[Obj], settings: SizingSettings) -> Iterator[Workload]:
    """What their statuses say, whichever recommender wrote them."""
    finder, saved = Targets(kube, namespace, many=len(vpas) > 1), _checkpoints(kube, namespace)
    pods = Index(pod for pod in map(Pod.of, kube.items(POD, namespace)) if pod.is_live)
    for vpa in vpas:
        matched, histories = [], {}
        with suppress(BadInput):  # The VPA's conditions tell of both.
            matched = pods.matching(finder.selector(vpa))
        with suppress(BadInput):
            histories = checkpoints.load(saved.get(vpa["metadata"]["name"], {}), settings.tuning)
        recommended, containers = dig(vpa, "status", "recommendation") or {}, []
        for name, target in targets(recommended).items():
            hourly = histories[name].hourly if name in histories else {}
            plots = {resource: _last_hours(peaks) for resource, peaks in hourly.items()}
            containers.append(Container(name, target, [p.requests[name] for p in matched if name in p.requests], plots))
        yield Workload(recommended, containers, vpa, _why_nothing(vpa))


def _last_hours(peaks: dict[int, int]) -> Plot:
    last = max(peaks)
    return [peaks.get(hour) for hour in range(max(min(peaks), last - HOURS_SHOWN + 1), last + 1)]


def _why_nothing(vpa: Obj) -> str:
    found = (
        conditions.find(vpa, type_) for type_ in ("ConfigUnsupported", "FetchingHistory", "RecommendationProvided")
    )
    return next((each.message for each in found if each and each.message), "no recommender has served it yet")


def v3_checkpoints(kube: Kube, namespace: str, vpas: Sequence[Obj], settings: SizingSettings, now: float) -> list[Obj]:
    saved, by_vpa = _checkpoints(kube, namespace), {}
    for name in sorted(saved.keys() & {vpa["metadata"]["name"] for vpa in vpas}):
        with located(str(CHECKPOINT.ref(namespace, name))):
            by_vpa[name] = checkpoints.load(saved[name], settings.tuning)
    return checkpoints.exported(namespace, by_vpa, listed(kube, VPA_CHECKPOINT, namespace), now)


def _checkpoints(kube: Kube, namespace: str) -> dict[str, Obj]:
    return {each["metadata"]["name"]: each for each in listed(kube, CHECKPOINT, namespace)}
