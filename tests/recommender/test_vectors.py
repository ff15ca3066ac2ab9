"""The numbers that the VPA's own unit tests expect."""

import json
import math
from pathlib import Path

import pytest

from ebbtide.recommender import amounts, estimate, v3
from ebbtide.recommender.histogram import Histogram, Layout, exponential
from ebbtide.recommender.history import History
from ebbtide.recommender.tuning import DAY, Tuning

FILE = Path(__file__).parents[3] / "shared/data/vpa/vectors.json"
CASES = json.loads(FILE.read_text())["cases"] if FILE.exists() else []
T0 = 1234567890


def layout(given):
    if given["type"] == "exponential":
        return exponential(given["max"], given["first"], given["ratio"], given["epsilon"])
    starts = [index * given["bucket"] for index in range(math.ceil(given["max"] / given["bucket"]) + 1)]
    return Layout(starts, lambda value: value / given["bucket"], given["epsilon"])


def filled(given):
    half_life = given.get("half_life")
    histogram = (
        Histogram(layout(given["layout"]), half_life) if half_life else Histogram(layout(given["layout"]), 1, T0)
    )
    for sample in given.get("samples", ()):
        histogram.add(sample["value"], sample["weight"], T0 + sample["t"])
    return histogram


def buckets(given, expected):
    made = layout(given["layout"])
    found = [made.bucket(value) for value in given["values"]]
    assert {"count": len(made.starts), "starts": made.starts, "bucket_of_values": found} == expected


def percentiles(given, expected):
    found = filled(given).percentiles(*(row["p"] for row in expected))
    assert found == pytest.approx([row["value"] for row in expected], rel=1e-15, abs=0)


def checkpoint_save(given, expected):
    saved = v3.export_histogram(filled(given))
    assert {key: saved[key] for key in expected} == expected


def checkpoint_load(given, expected):
    saved = v3.load_histogram(given["checkpoint"], filled(given)).save()
    assert {key: saved[key] for key in expected} == expected


def memory_peaks(given, expected):
    history, accepted, after_each, peaks = History.new(Tuning()), [], [], {}
    for event in given["events"]:
        add, amount = (history.add_memory, "memory") if "memory" in event else (history.add_oom, "oom_request")
        accepted.append(add("pod", T0 + event["t"], event[amount]))
        track = history.tracks["pod"]
        after_each.append(track.peak)
        peaks[track.window_end - T0] = track.peak
    assert accepted == expected["accepted"]
    assert after_each == expected.get("window_peak_after_each", after_each)
    assert peaks == {peak["window_end"]: peak["bytes"] for peak in expected["peaks"]}
    only_those = Histogram(history.memory.layout, DAY)
    for end, peak in peaks.items():
        only_those.add(peak, 1, T0 + end)
    assert history.memory == only_those


def confidence(given, expected):
    history = History.new(Tuning())
    for at in given["cpu_sample_times"]:
        history.add_cpu("pod", T0 + at, 1000)
    found = {"confidence": (trust := estimate.confidence(history, given["interval"]))}
    for unit, base in given["base"].items():
        found[unit] = estimate.widened(base, trust, given["multiplier"], int(given["exponent"]))
    assert {key: found[key] for key in expected} == expected


def minimums(given, expected):
    history = History.new(Tuning())
    history.add_cpu("pod", T0, given["estimate"]["millicores"])
    history.add_memory("pod", T0, given["estimate"]["bytes"])
    target = estimate.estimate(history, given["containers"]).target
    assert target == {"cpu": expected["millicores"], "memory": expected["bytes"]}


def capping(given, expected):
    most = amounts.from_quantities(given["maxAllowed"])
    for field in ("target", "lowerBound", "upperBound"):
        found = estimate.capped(amounts.from_quantities(given["recommendation"][field]), {}, most)
        assert amounts.to_quantities(found) == expected[field]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_the_numbers_equal_the_vpas(case):
    globals()[case["kind"]](case["input"], case["expected"])
