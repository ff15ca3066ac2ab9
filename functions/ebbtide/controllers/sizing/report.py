"""What `ebbtide recommend` reads from a cluster."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ebbtide.common.documents import located
from ebbtide.common.errors import BadInput
from ebbtide.controllers.sizing import checkpoints
from ebbtide.controllers.sizing.observe import find_vpa, listed
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.controllers.sizing.sources.pods import Index, Pod
from ebbtide.controllers.sizing.sources.prometheus import Prometheus, Sample
from ebbtide.controllers.sizing.sources.targets import Targets
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import JOB, POD
from ebbtide.kube.objects import Obj
from ebbtide.recommender.history import Histories
from ebbtide.recommender.tuning import Tuning
from ebbtide.resources.sizing.view import CheckpointView, VpaCheckpointView, VpaView
from ebbtide.resources.sizing.workloads import REPLICA_SET, WORKLOADS, WorkloadView


class VpaUsage(NamedTuple):
    vpa: VpaView
    live_pods: Sequence[Pod]
    histories: Histories


def find_vpas(kube: Kube, namespace: str, name: str | None) -> list[VpaView]:
    """The one of that name, or else all."""
    return list(filter(None, [find_vpa(kube, namespace, name)]) if name else listed(kube, VpaView, namespace))


def read_usage(kube: Kube, namespace: str, vpas: Sequence[VpaView], tuning: Tuning) -> Iterator[VpaUsage]:
    targets, saved = Targets(kube, namespace, many=len(vpas) > 1), _checkpoints(kube, namespace)
    pods = Index(pod for pod in map(Pod.of, kube.items(POD, namespace)) if pod.is_live)
    for vpa in vpas:
        matched, histories = [], {}
        with suppress(BadInput):  # The VPA's conditions tell of both.
            matched = pods.matching(targets.selector(vpa.target))
        with suppress(BadInput):
            histories = saved[vpa.name].histories(tuning) if vpa.name in saved else {}
        yield VpaUsage(vpa, matched, histories)


def find_workloads(kube: Kube, namespace: str) -> list[WorkloadView]:
    """Less those that are only a part of another, as a ReplicaSet is."""
    found = (WorkloadView(each, kind) for kind in WORKLOADS for each in kube.items(kind, namespace))
    return [each for each in found if not (each.controller and each.kind in (REPLICA_SET, JOB))]


def read_history(
    kube: Kube, settings: SizingSettings, wanted: Sequence[WorkloadView], among: Sequence[WorkloadView], now: float
) -> Iterator[tuple[WorkloadView, Sequence[Pod], list[Sample]]]:
    """From Prometheus, for workloads of one namespace. Pods that are gone are known by their names alone."""
    prometheus, namespace = Prometheus(settings), wanted[0].namespace
    pods = Index(pod for pod in map(Pod.of, kube.items(POD, namespace)) if pod.is_live)
    for workload in wanted:
        live = pods.matching(workload.selector) if workload.selector else []
        # The pods of `web-1` could pass for those of `web`.
        longer = [each.pod_names for each in among if each.name.startswith(f"{workload.name}-")]
        theirs = re.compile("|".join(longer))
        names = "|".join([workload.pod_names, *(re.escape(pod.name) for pod in live)])
        samples = [each for each in prometheus.samples(namespace, names, now) if not theirs.fullmatch(each.pod)]
        yield workload, [pod for pod in live if not theirs.fullmatch(pod.name)], samples


def export_checkpoints(kube: Kube, namespace: str, vpas: Sequence[VpaView], tuning: Tuning, now: float) -> list[Obj]:
    """Their histories, as the VPA's own checkpoints."""
    saved, by_vpa = _checkpoints(kube, namespace), {}
    for name in sorted(saved.keys() & {vpa.name for vpa in vpas}):
        with located(str(saved[name].ref)):
            by_vpa[name] = saved[name].histories(tuning)
    return checkpoints.exported(namespace, by_vpa, listed(kube, VpaCheckpointView, namespace), now)


def _checkpoints(kube: Kube, namespace: str) -> dict[str, CheckpointView]:
    return {each.name: each for each in listed(kube, CheckpointView, namespace)}
