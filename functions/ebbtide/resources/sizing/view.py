"""A VerticalPodAutoscaler and both kinds of checkpoint, as code reads them."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from ebbtide.common.codec import Line
from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import parse_quantity
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj, dig
from ebbtide.kube.view import View
from ebbtide.recommender import v3
from ebbtide.recommender.amounts import RESOURCES, Amounts, from_quantities
from ebbtide.recommender.history import Histories, History
from ebbtide.recommender.tuning import Tuning
from ebbtide.resources.kinds import CHECKPOINT, VPA, VPA_CHECKPOINT
from ebbtide.resources.sizing.schema import PASS_BEGAN, TARGET
from ebbtide.resources.sizing.workloads import Reference

#: How far another machine's clock may be ahead of this one's.
CLOCK_SKEW = 300
_OVERRIDES = {
    "oomBumpUpRatio": "oom_bump_up_ratio",
    "oomMinBumpUp": "oom_min_bump_up_bytes",
    "memoryAggregationIntervalSeconds": "memory_aggregation_interval",
    "memoryAggregationIntervalCount": "memory_aggregation_interval_count",
}


@dataclass(frozen=True)
class ContainerPolicy:
    """An entry of `spec.resourcePolicy.containerPolicies`."""

    raw: Obj

    @property
    def is_off(self) -> bool:
        return self.raw.get("mode") == "Off"

    @property
    def min_allowed(self) -> Amounts:
        return from_quantities(self.raw.get("minAllowed"))

    @property
    def max_allowed(self) -> Amounts:
        return from_quantities(self.raw.get("maxAllowed"))

    def controls(self, resource: str) -> bool:
        return resource in self.raw.get("controlledResources", RESOURCES)

    def applied_to(self, usual: Tuning) -> Tuning:
        given = {name: float(parse_quantity(self.raw[key])) for key, name in _OVERRIDES.items() if key in self.raw}
        usable = {name: value for name, value in given.items() if value > 0 or name.startswith("oom")}
        return usual.model_copy(update=usable) if usable else usual


@dataclass(frozen=True)
class VpaView(View):
    kind: Kind = VPA

    @property
    def recommenders(self) -> list[str]:
        return [each.get("name") for each in self.spec.get("recommenders") or ()] or ["default"]

    @property
    def target(self) -> Reference:
        return Reference.of(self.spec.get("targetRef") or {})

    @property
    def update_mode(self) -> str:
        return dig(self.spec, "updatePolicy", "updateMode") or "Recreate"

    def policy_for(self, container: str) -> ContainerPolicy:
        """Its own entry, or else the one for all. The two are never merged."""
        entries = {
            each.get("containerName"): each for each in dig(self.spec, "resourcePolicy", "containerPolicies") or ()
        }
        return ContainerPolicy(entries.get(container, entries.get("*", {})))

    def asks_for_whole_cpus(self, container: str) -> bool:
        return self.annotations.get(f"vpa-post-processor.kubernetes.io/{container}_integerCPU") == "true"

    @property
    def recommendation(self) -> Obj:
        """Whole, to keep it or to print it."""
        return self.status.get("recommendation") or {}

    @property
    def recommended_containers(self) -> list[str]:
        return [each.get("containerName", "") for each in self.recommendation.get("containerRecommendations") or ()]

    @property
    def recommended_requests(self) -> dict[str, Amounts]:
        """The `target` of each container."""
        entries = self.recommendation.get("containerRecommendations") or ()
        return {each.get("containerName", ""): from_quantities(each.get("target")) for each in entries}


@dataclass(frozen=True)
class TargetIdentity:
    name: str
    selector_digest: str

    def is_same_workload(self, other: Self) -> bool:
        """A workload that has kept either its name or its selector is still the same one."""
        return self.name == other.name or self.selector_digest == other.selector_digest


TARGET_FORM = Line(TargetIdentity, "{name} {selector_digest}")


@dataclass(frozen=True)
class CheckpointView(View):
    """Ours. It has the name of its VPA."""

    kind: Kind = CHECKPOINT

    @property
    def target(self) -> TargetIdentity | None:
        return TARGET_FORM.read(self.annotations.get(TARGET))

    def pass_began(self, now: float) -> float:
        """0 if no pass has written it. A time in the future would hold up every pass until then, and is 0 too."""
        with suppress(ValueError):
            if 0 < (began := float(self.annotations.get(PASS_BEGAN) or 0)) <= now + CLOCK_SKEW:
                return began
        return 0

    def age(self, now: float) -> float:
        """Since the last write."""
        return now - (self.pass_began(now) or self.created_at)

    def histories(self, tuning: Tuning) -> Histories:
        try:
            saved = json.loads(self.raw["spec"]["histories"]).items()
        except (KeyError, ValueError, AttributeError, RecursionError):
            raise BadInput("the history cannot be read: it is not a JSON object") from None
        return {container: History.load(history, tuning) for container, history in saved}


@dataclass(frozen=True)
class VpaCheckpointView(View):
    """That of the VPA's own recommender, for one container."""

    kind: Kind = VPA_CHECKPOINT

    @property
    def vpa(self) -> str:
        return dig(self.raw, "spec", "vpaObjectName") or ""

    @property
    def container(self) -> str:
        return dig(self.raw, "spec", "containerName") or ""

    @property
    def last_update_time(self) -> str:
        return self.status.get("lastUpdateTime") or ""

    def history(self, tuning: Tuning) -> History:
        return v3.load(self.status, tuning)
