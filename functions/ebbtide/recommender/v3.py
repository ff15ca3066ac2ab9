"""The status of the VPA's own checkpoints. It rounds weights and has no tracks, so it is only a way in and out."""

import copy
import math

from ebbtide.common.errors import BadInput
from ebbtide.common.times import format_time, parse_time
from ebbtide.kube.objects import Obj, compact
from ebbtide.recommender.histogram import YEAR_ONE, Histogram
from ebbtide.recommender.history import History
from ebbtide.recommender.tuning import Tuning

VERSION = "v3"
_HEAVIEST = 10000


def export(history: History, now: float) -> Obj:
    """The VPA opens new windows when it starts, so the peaks of those that are open stay out, as in its own."""
    memory = copy.deepcopy(history.memory)
    for track in history.tracks.values():
        if track.window_end is not None and now < track.window_end:
            memory.subtract(track.peak, 1, track.window_end)
    return compact(
        version=VERSION,
        lastUpdateTime=format_time(now),
        firstSampleStart=_written(history.first),
        lastSampleStart=_written(history.last),
        totalSamplesCount=history.count,
        cpuHistogram=export_histogram(history.cpu),
        memoryHistogram=export_histogram(memory),
    )


def export_histogram(histogram: Histogram) -> Obj:
    weights = {bucket: histogram.weights.get(bucket, 0) for bucket in histogram.occupied()}
    ratio = _HEAVIEST / max(weights.values(), default=1)
    rounded = {str(bucket): whole for bucket, weight in weights.items() if (whole := math.floor(weight * ratio + 0.5))}
    return compact(referenceTimestamp=_written(histogram.reference), totalWeight=histogram.total, bucketWeights=rounded)


def load(status: Obj, tuning: Tuning) -> History:
    empty = History.new(tuning)
    try:
        if status.get("version") != VERSION:
            raise ValueError(f"its version is {status.get('version')}, not {VERSION}")
        first, last = (_read(status.get(field)) for field in ("firstSampleStart", "lastSampleStart"))
        cpu = load_histogram(status.get("cpuHistogram") or {}, empty.cpu)
        memory = load_histogram(status.get("memoryHistogram") or {}, empty.memory)
        history = History(tuning, cpu, memory, int(status.get("totalSamplesCount", 0)), first, last, last or YEAR_ONE)
        history.check()
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise BadInput(f"the VPA's checkpoint cannot be read: {error}") from None
    return history


def load_histogram(saved: Obj, like: Histogram) -> Histogram:
    stored, total = saved.get("bucketWeights") or {}, saved.get("totalWeight", 0)
    if min([total, *stored.values()]) < 0:
        raise ValueError("a weight is negative")
    whole = sum(stored.values())
    weights = {bucket: weight * (total / whole) for bucket, weight in stored.items() if weight}
    reference = _read(saved.get("referenceTimestamp")) or YEAR_ONE
    exact = {"halfLife": like.half_life, "reference": reference, "total": total if whole else 0, "weights": weights}
    return Histogram.load(like.layout, exact)


def _written(at: float | None) -> str | None:
    return None if at is None or at == YEAR_ONE else format_time(at)


def _read(text: str | None) -> float | None:
    return at if text and (at := parse_time(text)) != YEAR_ONE else None
