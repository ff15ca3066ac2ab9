"""The arithmetic gives the numbers that the VPA's own unit tests expect.

They come from kubernetes/autoscaler at 55c37cd5eb55 (Apache-2.0). Each case names its test there, in a file under
vertical-pod-autoscaler/pkg/recommender unless it says otherwise. Times are seconds after `T0`.
"""

import math

import pytest

from ebbtide.recommender import estimate, v3
from ebbtide.recommender.amounts import from_quantities, to_quantities
from ebbtide.recommender.histogram import Histogram, Layout, exponential
from ebbtide.recommender.history import History
from ebbtide.recommender.tuning import DAY, Tuning

T0, HOUR, MI = 1234567890, 3600, 2**20
USED, KILLED = History.add_memory, History.add_oom


def cases(columns, **rows):
    return pytest.mark.parametrize(columns, rows.values(), ids=rows)


def linear(largest=10, width=1.0):
    starts = [index * width for index in range(math.ceil(largest / width) + 1)]
    return Layout(starts, lambda value: value / width, epsilon=1e-15)


def undecayed(weights, layout=None):
    """From pairs of a value and its weight."""
    histogram = Histogram(layout or linear(), half_life=1, reference=T0)
    for value, weight in weights:
        histogram.add(value, weight, T0)
    return histogram


def check_percentiles(histogram, expected):
    assert histogram.percentiles(*expected) == pytest.approx(list(expected.values()), rel=1e-15, abs=0)


def test_exponential_buckets():
    """util/histogram_options_test.go: TestExponentialHistogramOptions"""
    layout = exponential(largest=500, first=40, ratio=1.5, epsilon=0.001)
    assert layout.starts == [0, 40, 100, 190, 325, 527.5]
    assert [layout.bucket(value) for value in (-1, 39.99, 40, 100, 900)] == [0, 0, 1, 2, 5]


def test_percentiles():
    """util/histogram_test.go: TestPercentiles"""
    expected = {0: 2, 0.1: 2, 0.2: 3, 0.3: 3, 0.4: 4, 0.5: 4, 0.6: 4, 0.7: 5, 0.8: 5, 0.9: 5, 1: 5}
    check_percentiles(undecayed([(1, 1), (2, 2), (3, 3), (4, 4)]), expected)


def test_percentiles_below_0_and_above_1():
    """util/histogram_test.go: TestPercentileOutOfBounds, its second half"""
    histogram = undecayed([(0.1, 0.1), (0.2, 0.2), (0, 0.1), (1, 0.2)], linear(largest=1, width=0.1))
    check_percentiles(histogram, {-0.1: 0.1, 1.1: 1})


@cases(
    ("samples", "expected"),
    TestSimpleDecay=([(2, 1000, 0), (1, 1, 20 * HOUR)], {0.999: 2, 1: 3}),
    TestLongtermDecay=([(2, 1, 0), (1, 1, 101 * HOUR)], {1: 2}),
    TestDecayingHistogramPercentiles=(
        [(1, 1, 0), (2, 2, HOUR), (3, 3, 2 * HOUR), (4, 4, 3 * HOUR)],
        {0: 2, 0.02: 2, 0.03: 3, 0.1: 3, 0.11: 4, 0.34: 4, 0.35: 5, 1: 5},
    ),
)
def test_percentiles_of_weights_that_decay(samples, expected):
    """util/decaying_histogram_test.go"""
    histogram = Histogram(linear(), half_life=HOUR)
    for value, weight, at in samples:
        histogram.add(value, weight, T0 + at)
    check_percentiles(histogram, expected)


@cases(
    ("weights", "total", "buckets"),
    TestHistogramSaveToCheckpointForMultipleValues=(
        [(1, 1), (2, 10000), (3, 50)],
        10051,
        {"1": 1, "2": 10000, "3": 50},
    ),
    TestHistogramSaveToCheckpointDropsRelativelySmallValues=([(1, 1), (2, 100000)], 100001, {"2": 10000}),
)
def test_an_export_rounds_the_weights(weights, total, buckets):
    """util/histogram_test.go"""
    saved = v3.export_histogram(undecayed(weights))
    assert (saved["totalWeight"], saved["bucketWeights"]) == (total, buckets)


def test_an_import_scales_the_weights_to_their_total():
    """util/histogram_test.go: TestHistogramLoadFromCheckpoint"""
    loaded = v3.load_histogram({"totalWeight": 6.0, "bucketWeights": {"0": 1, "1": 2}}, undecayed([]))
    assert (loaded.total, loaded.weights) == (6, {0: 2, 1: 4})


@cases(
    ("events", "refused", "peaks"),
    TestAggregateContainerUsageSamples=(
        [(USED, 0, 5), (USED, DAY // 2, 10), (USED, DAY, 2), (USED, 2 * DAY, -1000)],
        [3],
        {DAY: 10, 2 * DAY: 2},
    ),
    TestRecordOOMDontRunAway=(
        [(KILLED, 0, 1000 * MI), (KILLED, 0, 999 * MI), (KILLED, 0, 999 * MI), (KILLED, 0, 2000 * MI)],
        [],
        {DAY: 2400 * MI},
    ),
    TestRecordOOMIncreasedByMin=([(KILLED, 0, MI)], [], {DAY: 101 * MI}),
    TestRecordOOMDiscardsOldSample=([(USED, 0, 1000 * MI), (KILLED, -30 * HOUR, 1000 * MI)], [1], {DAY: 1000 * MI}),
    TestRecordOOMInNewWindow=(
        [(USED, 0, 2000 * MI), (KILLED, 2 * DAY, 1000 * MI)],
        [],
        {DAY: 2000 * MI, 3 * DAY: 2400 * MI},
    ),
    TestRecordOOMFreshOOMNearWindowBoundaryIsNotDiscarded=(
        [(USED, 0, 100 * MI), (USED, DAY, 2000 * MI), (KILLED, DAY - 1, 1000 * MI)],
        [],
        {DAY: 100 * MI, 2 * DAY: 2400 * MI},
    ),
)
def test_each_window_leaves_one_peak_of_memory(events, refused, peaks):
    """model/container_test.go. `refused` has indexes of events, and `peaks` is by the window's end."""
    history, found = History.new(Tuning()), {}
    for index, (add, at, amount) in enumerate(events):
        assert add(history, "pod", T0 + at, amount) == (index not in refused)
        track = history.tracks["pod"]
        found[track.window_end - T0] = track.peak
    assert found == peaks
    only_those = Histogram(history.memory.layout, DAY)
    for end, peak in peaks.items():
        only_those.add(peak, 1, T0 + end)
    assert history.memory == only_those


def test_kills_do_not_compound():
    """model/container_test.go: TestRecordOOMDontRunAway, after each kill"""
    history = History.new(Tuning())
    for request, peak in [(1000, 1200), (999, 1200), (999, 1200), (2000, 2400)]:
        history.add_oom("pod", T0, request * MI)
        assert history.tracks["pod"].peak == peak * MI


@cases(
    ("samples", "interval", "confidence", "widened"),
    TestConfidenceMultiplier=(9, DAY, 0.00625, {3140: 907_460, 3_140_000_000: 907_460_000_000}),
    TestConfidenceMultiplierWithCustomInterval=(9, 18 * 60, 0.5, {3140: 4521, 3_140_000_000: 4_521_600_000}),
    TestConfidenceMultiplierNoHistory=(0, DAY, 0, {3140: 10**14}),
)
def test_a_short_history_widens_a_bound(samples, interval, confidence, widened):
    """logic/estimator_test.go"""
    history = History.new(Tuning())
    for number in range(samples):
        history.add_cpu("pod", T0 + 120 * number, 1000)
    assert estimate.confidence(history, interval) == confidence
    assert {amount: estimate.widened(amount, confidence, multiplier=0.1, exponent=2) for amount in widened} == widened


def test_containers_share_the_pods_minimum():
    """logic/recommender_test.go: TestMinResourcesSplitAcrossContainers"""
    history = History.new(Tuning())
    history.add_cpu("pod", T0, 1)
    history.add_memory("pod", T0, 10**6)
    assert estimate.estimate(history, containers=2).target == {"cpu": 12, "memory": 125 * MI}


@pytest.mark.parametrize(("given", "expected"), [(42, 40), (31, 31), (53, 40)], ids=["target", "lower", "upper"])
def test_a_policys_maximum_caps_the_target_and_its_bounds(given, expected):
    """vertical-pod-autoscaler/pkg/utils/vpa/capping_test.go: TestApplyVPAPolicy, with maxAllowed alone"""

    def both(number):
        return {"cpu": f"{number}m", "memory": f"{number}Mi"}

    assert to_quantities(estimate.capped(from_quantities(both(given)), {}, from_quantities(both(40)))) == both(expected)
