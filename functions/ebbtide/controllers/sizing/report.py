"""What `ebbtide recommend` reads from a cluster."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ebbtide.common.documents import located
from ebbtide.common.errors import BadInput
from ebbtide.controllers.sizing import checkpoints
from ebbtide.controllers.sizing.observe import find_vpa, listed
from ebbtide.controllers.sizing.sources.pods import Index, Pod
from ebbtide.controllers.sizing.sources.targets import Targets
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import POD
from ebbtide.kube.objects import Obj
from ebbtide.recommender.history import Histories
from ebbtide.recommender.tuning import Tuning
from ebbtide.resources.sizing.view import CheckpointView, VpaCheckpointView, VpaView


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


def export_checkpoints(kube: Kube, namespace: str, vpas: Sequence[VpaView], tuning: Tuning, now: float) -> list[Obj]:
    """Their histories, as the VPA's own checkpoints."""
    saved, by_vpa = _checkpoints(kube, namespace), {}
    for name in sorted(saved.keys() & {vpa.name for vpa in vpas}):
        with located(str(saved[name].ref)):
            by_vpa[name] = saved[name].histories(tuning)
    return checkpoints.exported(namespace, by_vpa, listed(kube, VpaCheckpointView, namespace), now)


def _checkpoints(kube: Kube, namespace: str) -> dict[str, CheckpointView]:
    return {each.name: each for each in listed(kube, CheckpointView, namespace)}
