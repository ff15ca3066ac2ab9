"""What eviction reads of other objects, and how it names a pod."""

from collections.abc import Mapping
from dataclasses import dataclass

from ebbtide.common.errors import BadInput
from ebbtide.controllers.scratch.nodes.usage import PodUsage
from ebbtide.controllers.scratch.nodes.view import PodView
from ebbtide.kube.kinds import DISRUPTION_BUDGET, Kind
from ebbtide.kube.objects import dig
from ebbtide.kube.selectors import LabelSelector
from ebbtide.kube.view import View
from ebbtide.runtime.plan import Write


@dataclass(frozen=True)
class DisruptionBudgetView(View):
    kind: Kind = DISRUPTION_BUDGET

    @property
    def allows_disruption(self) -> bool:
        return self.is_observed and self.status.get("disruptionsAllowed", 0) > 0

    def selects(self, labels: Mapping[str, str]) -> bool:
        selector = dig(self.raw, "spec", "selector")
        try:
            return selector is not None and LabelSelector.read(selector, "").matches(labels)
        except BadInput:  # Old objects may have a selector that is no longer valid.
            return True


def identity_of(pod: PodUsage) -> PodView:
    """All that an eviction and its Event need. Whole pods are not kept, as a report has those of every node."""
    return PodView({"metadata": {"namespace": pod.namespace, "name": pod.name, "uid": pod.uid, "resourceVersion": ""}})


def evict(pod: PodView) -> Write:
    return Write("evict", pod.ref, observed=pod.raw)
