"""Decides what one VPA's checkpoint and status become."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ebbtide.controllers.sizing import checkpoints, status
from ebbtide.controllers.sizing.observed import Observed
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.kube.objects import digest
from ebbtide.recommender.amounts import CPU
from ebbtide.recommender.history import Histories, History
from ebbtide.recommender.tuning import DAY, Tuning
from ebbtide.resources.kinds import CHECKPOINT
from ebbtide.resources.sizing.view import CLOCK_SKEW, CheckpointView, TargetIdentity, VpaView
from ebbtide.runtime import plan
from ebbtide.runtime.plan import Write

# Longer than any invocation lives, so that none can bring a sample whose track is gone.
_TRACK_SECONDS = 1800


@dataclass(frozen=True)
class Decision:
    """Not one Plan, as the samples count as stored once the checkpoint is written, whatever becomes of the status."""

    #: It fails unless the checkpoint is still as it was read, or still absent. That is what keeps samples safe.
    checkpoint: Write | None
    #: By kind.
    new_samples: Counter[str]
    status: Sequence[Write]


def decide(
    vpa: VpaView,
    checkpoint: CheckpointView | None,
    imported: Histories,
    observed: Observed,
    settings: SizingSettings,
    began: float,
    now: float,
) -> Decision:
    """With no checkpoint, it starts from the `imported` histories. Raises BadInput for what cannot be read."""
    target = TargetIdentity(vpa.target.name, digest(sorted(map(str, observed.selector)))) if observed.selector else None
    histories = _stored_histories(checkpoint, target, settings) if checkpoint else dict(imported)
    new_samples = add_samples(vpa, histories, observed, settings, now)
    status_writes = status.report(vpa, histories, observed, settings, now)
    if not (new_samples or imported):
        return Decision(None, new_samples, status_writes)
    body = checkpoints.render(vpa.ref, histories, max(began, checkpoint.pass_began(now) if checkpoint else 0), target)
    return Decision(
        plan.patch(checkpoint, body) if checkpoint else plan.create(CHECKPOINT, body), new_samples, status_writes
    )


def _stored_histories(checkpoint: CheckpointView, target: TargetIdentity | None, tuning: Tuning) -> Histories:
    histories = checkpoint.histories(tuning)  # Even those of another workload: what is unreadable is never overwritten.
    return {} if target and checkpoint.target and not target.is_same_workload(checkpoint.target) else histories


def add_samples(vpa: VpaView, histories: Histories, observed: Observed, tuning: Tuning, now: float) -> Counter[str]:
    """Adds what is new to `histories`, and counts it by kind."""
    containers = {name for pod in observed.pods for name in pod.requests}
    for name in containers | histories.keys():
        own = vpa.policy_for(name).applied_to(tuning)
        histories.setdefault(name, History.new(own)).tuning = own
    for name in {each.container for each in observed.samples if _is_timely(each.at, histories[each.container], now)}:
        # The first new sample would outweigh all others, yet have their confidence and so their narrow bounds.
        if histories[name].count and _has_expired(histories[name], now):
            histories[name] = History.new(histories[name].tuning)
    added: Counter[str] = Counter()
    for sample in observed.samples:
        history = histories[sample.container]
        add = history.add_cpu if sample.resource == CPU else history.add_memory
        if _is_timely(sample.at, history, now) and add(sample.pod, sample.at, sample.amount):
            added[sample.resource] += 1
    for pod, (container, at, memory) in observed.ooms:
        if container in containers and _is_timely(at, history := histories[container], now):
            added["oom"] += not history.knows_oom(pod, at) and history.add_oom(pod, at, memory)
    if not observed.problem:
        _forget(histories, {pod.name for pod in observed.pods}, containers, now)
    return +added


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
