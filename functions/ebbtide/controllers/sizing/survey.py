"""Finds, at each sweep, the namespaces in which a round is due."""

import time
from collections import Counter

from ebbtide.controllers.sizing import checkpoints, metrics
from ebbtide.controllers.sizing.observe import listed
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.kube.objects import Obj, dig, is_deleting
from ebbtide.resources.kinds import CHECKPOINT, VPA
from ebbtide.runtime.controller import Context
from ebbtide.runtime.hints import Resume

NAME = "sizing"


def survey(context: Context[SizingSettings]) -> list[Resume]:
    """One marker for each, the stalest first. No timer is armed, so none can be lost or multiply."""
    settings, now = context.settings, time.time()
    scope = settings.watch_namespace or ""
    #: For each VPA: whether we serve it.
    served: dict[tuple[str, str], bool] = {}
    counts: Counter[tuple[str, ...]] = Counter()
    for vpa in listed(context.kube, VPA, scope):
        served[_key(vpa)] = ours = is_ours(vpa, settings)
        counts.update([metrics.labels_of(vpa)] if ours else [])
    metrics.OBJECTS.counts = counts

    written = dict.fromkeys((key for key, ours in served.items() if ours), 0.0)
    for checkpoint in listed(context.kube, CHECKPOINT, scope, metadata_only=True):
        key = _key(checkpoint)
        if key in written or (key not in served and checkpoints.is_old(checkpoint, settings, now)):
            written[key] = checkpoints.round_of(checkpoint, now)
    rounds: dict[str, list[float]] = {}
    for (namespace, _), began in written.items():
        rounds.setdefault(namespace, []).append(began)
    rest = settings.recommender_interval - settings.sweep_interval / 2
    due = [name for name, began in rounds.items() if now - max(began) >= rest and not is_ignored(name, settings)]
    return [Resume(NAME, name, "round", {"round": now}) for name in sorted(due, key=lambda name: min(rounds[name]))]


def is_ours(vpa: Obj, settings: SizingSettings) -> bool:
    named = [each.get("name") for each in dig(vpa, "spec", "recommenders") or ()] or ["default"]
    wanted = settings.recommender_name in (*named, "*")
    return wanted and not is_deleting(vpa) and not is_ignored(vpa["metadata"]["namespace"], settings)


def is_ignored(namespace: str, settings: SizingSettings) -> bool:
    return namespace in (settings.ignored_vpa_object_namespaces or "").replace(",", " ").split()


def _key(obj: Obj) -> tuple[str, str]:
    return obj["metadata"]["namespace"], obj["metadata"]["name"]
