"""Decides what one VPA's histories and status become."""

from collections import Counter
from collections.abc import Sequence

from ebbtide.controllers.sizing.checkpoints import CLOCK_SKEW, Histories
from ebbtide.controllers.sizing.observe import Observed
from ebbtide.controllers.sizing.recommend import recommendation, tuning_for
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.kube import conditions
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import Obj, compact, dig
from ebbtide.recommender.amounts import CPU
from ebbtide.recommender.history import History
from ebbtide.recommender.tuning import DAY, Tuning
from ebbtide.resources.kinds import VPA
from ebbtide.runtime.plan import Write

_PASSING = ("NoPodsMatched", "ConfigUnsupported", "FetchingHistory")
# Longer than any invocation lives, so that none can bring a sample whose track is gone.
_TRACK_SECONDS = 1800


def enter(vpa: Obj, histories: Histories, observed: Observed, tuning: Tuning, now: float) -> Counter[str]:
    """Enters what is new into `histories`, and counts it by kind."""
    containers = {name for pod in observed.pods for name in pod.requests}
    for name in containers | histories.keys():
        own = tuning_for(vpa, name, tuning)
        histories.setdefault(name, History.new(own)).tuning = own
    for name in {each.container for each in observed.samples if _is_timely(each.at, histories[each.container], now)}:
        # The first new sample would outweigh all others, yet have their confidence and so their narrow bounds.
        if histories[name].count and _has_expired(histories[name], now):
            histories[name] = History.new(histories[name].tuning)
    taken: Counter[str] = Counter()
    for sample in observed.samples:
        history = histories[sample.container]
        add = history.add_cpu if sample.resource == CPU else history.add_memory
        if _is_timely(sample.at, history, now) and add(sample.pod, sample.at, sample.amount):
            taken[sample.resource] += 1
    for pod, (container, at, memory) in observed.ooms:
        if container in containers and _is_timely(at, history := histories[container], now):
            taken["oom"] += not history.knows_oom(pod, at) and history.add_oom(pod, at, memory)
    if not observed.problem:
        _forget(histories, {pod.name for pod in observed.pods}, containers, now)
    return +taken


def _is_timely(at: float, history: History, now: float) -> bool:
    """One sample from next year would outweigh all others for good."""
    return now - max(history.tuning.memory_aggregation_interval, _TRACK_SECONDS) <= at <= now + CLOCK_SKEW


def _has_expired(history: History, now: float) -> bool:
    kept_for = history.tuning.memory_aggregation_interval * history.tuning.memory_aggregation_interval_count
    return now - history.latest >= max(kept_for, DAY)


def _forget(histories: Histories, pods: set[str], containers: set[str], now: float) -> None:
    for name, history in list(histories.items()):
        is_empty = not (history.tracks or history.measured())
        if is_empty or (containers and name not in containers and _has_expired(history, now)):
            del histories[name]
        tracks = history.tracks.items()
        history.tracks = {pod: track for pod, track in tracks if pod in pods or now - track.latest < _TRACK_SECONDS}


def status(vpa: Obj, histories: Histories, observed: Observed, settings: SizingSettings, now: float) -> list[Write]:
    """With no pods to say which containers there are, those that were listed stay listed."""
    pods = [pod for pod in observed.pods if pod.is_live] or observed.pods
    listed = [
        each.get("containerName") for each in dig(vpa, "status", "recommendation", "containerRecommendations") or ()
    ]
    containers = {name for pod in pods for name in pod.requests} or (histories.keys() & listed) or histories.keys()
    recommended = recommendation(vpa, histories, containers, settings)
    states, cause = [], ("NoSamples", next(iter(observed.gaps), "No container that is sized has a sample yet"))
    if not pods:
        cause = "NoPodsMatched", "No pods match this VPA object"
        states.append(Condition("NoPodsMatched", True, *cause))
    if observed.problem:
        states.append(Condition("ConfigUnsupported", True, "TargetUnusable", observed.problem))
    states.append(Condition("RecommendationProvided", bool(recommended), *(("", "") if recommended else cause)))
    return _write(vpa, recommended, states, now)


def held(vpa: Obj, why: Condition, now: float) -> list[Write]:
    """The history could not be loaded, so the recommendation stays as it is."""
    return _write(vpa, dig(vpa, "status", "recommendation"), [why], now)


def _write(vpa: Obj, recommended: Obj | None, states: Sequence[Condition], now: float) -> list[Write]:
    # Older CRDs prune observedGeneration. Waiting for it there would mean a write in every round.
    merged = [
        compact(**each | {"observedGeneration": None}) for each in conditions.merged(vpa, states, now, drop=_PASSING)
    ]
    wanted = compact(recommendation=recommended, conditions=merged, observedGeneration=vpa["metadata"]["generation"])
    is_current = {"observedGeneration": wanted["observedGeneration"]} | (vpa.get("status") or {}) == wanted
    return [] if is_current else [Write("status", VPA.ref_to(vpa), wanted, vpa)]
