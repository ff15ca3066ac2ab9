"""What starts the job: a change to one VPA, or the resync, for each namespace in which a pass is due."""

import time
from collections import Counter

from ebbtide.controllers.sizing import metrics
from ebbtide.controllers.sizing.observe import find_vpa, listed
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.resources.sizing.view import CheckpointView, VpaView
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import Resume
from ebbtide.runtime.plan import Plan

NAME = "sizing"


def reconcile(context: Context[SizingSettings], key: Key) -> Plan:
    """A new or edited VPA need not wait for the next pass."""
    vpa = find_vpa(context.kube, *key)
    if vpa is None or vpa.is_observed or not context.settings.serves_vpa(vpa):
        return Plan()
    return Plan(markers=[Resume(NAME, *key, {"generation": vpa.generation})])


def due_passes(context: Context[SizingSettings]) -> list[Resume]:
    """One marker for each namespace, the stalest first. No timer is armed, so none can be lost or multiply."""
    settings, now = context.settings, time.time()
    began: dict[str, list[float]] = {}
    for key, at in _last_passes(context, now).items():
        began.setdefault(key.namespace, []).append(at)
    pause = settings.recommender_interval - settings.sweep_interval / 2
    due = [name for name, times in began.items() if now - max(times) >= pause and not settings.ignores_vpas_in(name)]
    return [Resume(NAME, name, "round", {"round": now}) for name in sorted(due, key=lambda name: min(began[name]))]


def _last_passes(context: Context[SizingSettings], now: float) -> dict[Key, float]:
    """For each VPA that we serve, and each checkpoint that is to be collected."""
    settings, scope = context.settings, context.settings.watch_namespace or ""
    existing: set[Key] = set()
    began: dict[Key, float] = {}
    counts: Counter[tuple[str, ...]] = Counter()
    for vpa in listed(context.kube, VpaView, scope):
        existing.add(key := Key(vpa.namespace, vpa.name))
        if settings.serves_vpa(vpa):
            began[key] = 0
            counts[metrics.labels_of(vpa)] += 1
    metrics.OBJECTS.counts = counts

    for checkpoint in listed(context.kube, CheckpointView, scope, metadata_only=True):
        key = Key(checkpoint.namespace, checkpoint.name)
        if key in began or (key not in existing and checkpoint.age(now) >= settings.checkpoints_gc_interval):
            began[key] = checkpoint.pass_began(now)
    return began
