"""Reads what surrounds the VPAs of one namespace. Each list is made when first needed, and shared."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, TypeVar

from ebbtide.common import logs
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.controllers.sizing import checkpoints
from ebbtide.controllers.sizing.observed import Observed
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.controllers.sizing.sources import pods, samples
from ebbtide.controllers.sizing.sources.once import Once
from ebbtide.controllers.sizing.sources.pods import Oom, Pod
from ebbtide.controllers.sizing.sources.prometheus import Prometheus
from ebbtide.controllers.sizing.sources.samples import Sample
from ebbtide.controllers.sizing.sources.targets import Targets
from ebbtide.kube import kubelet
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import EVENT, NODE, POD
from ebbtide.kube.view import View
from ebbtide.recommender.history import Histories
from ebbtide.resources.kinds import POD_METRICS
from ebbtide.resources.sizing.view import CheckpointView, VpaCheckpointView, VpaView
from ebbtide.runtime.controller import Context

V = TypeVar("V", bound=View)

# Pods are large, and a page is in memory twice while it is parsed.
_PAGE_SIZE = 200
_NodeUsage = dict[tuple[str, str], list[Sample]]


def listed(kube: Kube, view: type[V], namespace: str, **options: Any) -> Iterator[V]:
    """Nothing, if the cluster lacks the kind."""
    try:
        yield from map(_slimmed, kube.read_all(view, namespace, **options))
    except ApiError as error:
        if error.code != 404:
            raise


def list_checkpoints(kube: Kube, namespace: str) -> dict[str, CheckpointView]:
    """A 404 is an error here, and must not pass for an empty history."""
    return {each.name: _slimmed(each) for each in kube.read_all(CheckpointView, namespace, limit=_PAGE_SIZE)}


def find_vpa(kube: Kube, namespace: str, name: str) -> VpaView | None:
    """None also if the cluster lacks the kind, so this proves no absence."""
    try:
        return kube.read(VpaView, namespace, name)
    except ApiError as error:
        if error.code != 404:
            raise
        return None


def _slimmed(view: V) -> V:
    """A pass keeps all of a namespace in memory."""
    view.raw["metadata"].pop("managedFields", None)
    return view


class NamespaceReader:
    def __init__(self, context: Context[SizingSettings], name: str, began: float, *, many: bool) -> None:
        """For `many` VPAs, it lists all pods once. Otherwise it lists those of each target."""
        self._context, self._kube, self._name, self._many = context, context.kube, name, many
        self._targets, self._prometheus = Targets(context.kube, name, many=many), Prometheus(context.settings)
        self._pods, self._usage = Once(self._list_pods), Once(self._list_usage)
        self._evictions, self._vpa_checkpoints = Once(self._list_evictions), Once(self._list_vpa_checkpoints)
        self._nodes = _nodes_in_pass(context, began)

    def observe(self, vpa: VpaView) -> Observed:
        try:
            selector = self._targets.selector(vpa.target)
        except BadInput as error:
            return Observed(problem=str(error))
        labels = "" if self._many else ",".join(map(str, selector))
        matched = self._pods(labels).matching(selector)
        found: list[Sample] = []
        ooms, gaps = [(pod.name, oom) for pod in matched for oom in pod.ooms], []
        for pod in matched:
            if pod.is_evicted:
                ooms += [(pod.name, oom) for oom in self._evictions(None).get(pod.name, ())]
            try:
                found += [sample for sample in self._samples(pod, labels) if sample.container in pod.requests]
            except EbbtideError as error:
                logs.lasting_failure("could not sample", error)
                gaps.append(str(error))
        return Observed(selector, matched, found, ooms, gaps=gaps)

    def first_histories(self, vpa: VpaView, observed: Observed, now: float) -> Histories:
        """For a VPA that has no checkpoint of ours."""
        settings = self._context.settings
        if settings.storage == "checkpoint":
            return checkpoints.imported(self._vpa_checkpoints(None).get(vpa.name, ()), settings)
        if observed.problem:
            return {}
        return self._prometheus.histories(self._name, observed.selector, [pod.name for pod in observed.pods], now)

    def lacks_usage(self) -> bool:
        """A failure of the metrics API fails no VPA, and only leaves gaps."""
        return self._usage.has_failed()

    def _samples(self, pod: Pod, labels: str) -> Sequence[Sample]:
        if (usage := self._usage(labels)) is not None:
            return usage.get(pod.name, ())
        return self._nodes(pod.node).get((self._name, pod.name), ()) if pod.node and pod.is_live else ()

    def _list_pods(self, labels: str) -> pods.Index:
        found = self._kube.items(POD, self._name, labels=labels, fields="status.phase!=Pending", limit=_PAGE_SIZE)
        return pods.Index(map(Pod.of, found))

    def _list_usage(self, labels: str) -> dict[str, list[Sample]] | None:
        """None if the cluster has no metrics API."""
        try:
            found = self._kube.items(POD_METRICS, self._name, labels=labels)
            return {each["metadata"]["name"]: list(samples.from_pod_metrics(each)) for each in found}
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    def _list_evictions(self, _: None) -> dict[str, list[Oom]]:
        found: dict[str, list[Oom]] = {}
        for event in self._kube.items(EVENT, self._name, fields="reason=Evicted,involvedObject.kind=Pod"):
            found.setdefault(event["involvedObject"].get("name"), []).extend(pods.evictions(event))
        return found

    def _list_vpa_checkpoints(self, _: None) -> dict[str, list[VpaCheckpointView]]:
        found: dict[str, list[VpaCheckpointView]] = {}
        for each in listed(self._kube, VpaCheckpointView, self._name, limit=_PAGE_SIZE):
            found.setdefault(each.vpa, []).append(each)
        return found


def _node_usage(context: Context[SizingSettings], name: str) -> _NodeUsage:
    if (node := context.kube.get(NODE.ref("", name))) is None:
        return {}
    return samples.from_summary(kubelet.summary(context.kube, context.settings, node, only_cpu_and_memory=True))


@lru_cache(maxsize=2)
def _nodes_in_pass(context: Context[SizingSettings], began: float) -> Once[str, _NodeUsage]:
    """A warm process asks each kubelet once in a pass, not once for each namespace."""
    return Once(partial(_node_usage, context))
