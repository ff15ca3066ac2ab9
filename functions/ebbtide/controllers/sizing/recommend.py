"""From histories and a VPA's resource policy to its `status.recommendation`."""

from collections.abc import Collection
from dataclasses import replace

from ebbtide.common.quantities import parse_quantity
from ebbtide.controllers.sizing.checkpoints import Histories
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.kube.objects import Obj, annotation, dig
from ebbtide.recommender.amounts import CPU, RESOURCES, from_quantities, to_quantities
from ebbtide.recommender.estimate import capped, estimate, rounded_up
from ebbtide.recommender.history import History
from ebbtide.recommender.tuning import Tuning

_OVERRIDES = {
    "oomBumpUpRatio": "oom_bump_up_ratio",
    "oomMinBumpUp": "oom_min_bump_up_bytes",
    "memoryAggregationIntervalSeconds": "memory_aggregation_interval",
    "memoryAggregationIntervalCount": "memory_aggregation_interval_count",
}


def policy_for(vpa: Obj, container: str) -> Obj:
    """Its own entry, or else the one for all. The two are never merged."""
    entries = {
        each.get("containerName"): each for each in dig(vpa, "spec", "resourcePolicy", "containerPolicies") or ()
    }
    policy: Obj = entries.get(container, entries.get("*", {}))
    return policy


def tuning_for(vpa: Obj, container: str, usual: Tuning) -> Tuning:
    policy = policy_for(vpa, container)
    given: Obj = {name: float(parse_quantity(policy[field])) for field, name in _OVERRIDES.items() if field in policy}
    positive = {name: value for name, value in given.items() if value > 0 or name.startswith("oom")}
    return replace(usual, **positive) if positive else usual


def recommendation(
    vpa: Obj,
    histories: Histories,
    containers: Collection[str],
    settings: SizingSettings,
    *,
    floor_unmeasured: bool = False,
) -> Obj:
    """For `containers`, which share the pod's minimum. What has no sample is unknown, and left out."""
    sized = sorted(name for name in containers if policy_for(vpa, name).get("mode") != "Off")
    entries = []
    for name in sized:
        if name in histories and (measured := histories[name].measured()):
            resources = RESOURCES if floor_unmeasured else measured
            entries.append(_entry(vpa, name, histories[name], len(sized), resources, settings))
    return {"containerRecommendations": entries} if entries else {}


def _entry(
    vpa: Obj, name: str, history: History, among: int, resources: Collection[str], settings: SizingSettings
) -> Obj:
    policy = policy_for(vpa, name)
    controlled = [resource for resource in resources if resource in policy.get("controlledResources", RESOURCES)]
    lower, target, upper = ({key: amounts[key] for key in controlled} for amounts in estimate(history, among))
    opted_in = annotation(vpa, f"vpa-post-processor.kubernetes.io/{name}_integerCPU") == "true"
    if settings.cpu_integer_post_processor_enabled and opted_in and CPU in controlled:
        for amounts in (lower, target, upper):
            amounts[CPU] = rounded_up(amounts[CPU], 1000)
    least = from_quantities(policy.get("minAllowed"))
    most = settings.max_allowed | from_quantities(policy.get("maxAllowed"))
    bounded = {"target": target, "lowerBound": lower, "upperBound": upper}
    return {
        "containerName": name,
        **{field: to_quantities(capped(amounts, least, most)) for field, amounts in bounded.items()},
        "uncappedTarget": to_quantities(target),
    }
