"""A VPA's status: the recommendation that follows from its histories and its resource policy, and its conditions."""

from collections.abc import Collection, Sequence

from ebbtide.controllers.sizing.observed import Observed
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import Obj, compact
from ebbtide.recommender.amounts import CPU, to_quantities
from ebbtide.recommender.estimate import capped, estimate, rounded_up
from ebbtide.recommender.history import Histories, History
from ebbtide.resources.sizing.view import VpaView
from ebbtide.runtime import plan
from ebbtide.runtime.plan import Write

#: Conditions that are there only while they hold.
_PROBLEMS = ("NoPodsMatched", "ConfigUnsupported", "FetchingHistory")


def report(vpa: VpaView, histories: Histories, observed: Observed, settings: SizingSettings, now: float) -> list[Write]:
    """With no pods to say which containers there are, those that were listed stay listed."""
    pods = [pod for pod in observed.pods if pod.is_live] or observed.pods
    present = {name for pod in pods for name in pod.requests}
    containers = present or (histories.keys() & vpa.recommended_containers) or histories.keys()
    recommended = recommendation(vpa, histories, containers, settings)
    conditions, cause = [], ("NoSamples", next(iter(observed.gaps), "No container that is sized has a sample yet"))
    if not pods:
        cause = "NoPodsMatched", "No pods match this VPA object"
        conditions.append(Condition("NoPodsMatched", True, *cause))
    if observed.problem:
        conditions.append(Condition("ConfigUnsupported", True, "TargetUnusable", observed.problem))
    conditions.append(Condition("RecommendationProvided", bool(recommended), *(("", "") if recommended else cause)))
    return _write(vpa, recommended, conditions, now)


def report_failure(vpa: VpaView, why: Condition, now: float) -> list[Write]:
    """The history could not be loaded, so the recommendation stays as it is."""
    return _write(vpa, vpa.recommendation, [why], now)


def _write(vpa: VpaView, recommended: Obj, conditions: Sequence[Condition], now: float) -> list[Write]:
    # Older CRDs prune observedGeneration. Waiting for it there would mean a write in every pass.
    generation = {"observedGeneration": vpa.generation}
    merged = vpa.conditions_with(conditions, now, drop=_PROBLEMS)
    merged = [compact(**each | {"observedGeneration": None}) for each in merged]
    wanted = compact(recommendation=recommended, conditions=merged) | generation
    return [] if generation | vpa.status == wanted else plan.set_status(vpa, wanted)


def recommendation(vpa: VpaView, histories: Histories, containers: Collection[str], settings: SizingSettings) -> Obj:
    """For `containers`, which share the pod's minimum. What has no sample is unknown, and left out."""
    sized = sorted(name for name in containers if not vpa.policy_for(name).is_off)
    entries = []
    for name in sized:
        if name in histories and (measured := histories[name].measured()):
            entries.append(_entry(vpa, name, histories[name], len(sized), measured, settings))
    return {"containerRecommendations": entries} if entries else {}


def _entry(
    vpa: VpaView, name: str, history: History, among: int, resources: Collection[str], settings: SizingSettings
) -> Obj:
    policy = vpa.policy_for(name)
    controlled = list(filter(policy.controls, resources))
    lower, target, upper = ({key: amounts[key] for key in controlled} for amounts in estimate(history, among))
    if settings.cpu_integer_post_processor_enabled and vpa.asks_for_whole_cpus(name) and CPU in controlled:
        for amounts in (lower, target, upper):
            amounts[CPU] = rounded_up(amounts[CPU], 1000)
    least, most = policy.min_allowed, settings.max_allowed | policy.max_allowed
    bounded = {"target": target, "lowerBound": lower, "upperBound": upper}
    return {
        "containerName": name,
        **{field: to_quantities(capped(amounts, least, most)) for field, amounts in bounded.items()},
        "uncappedTarget": to_quantities(target),
    }
