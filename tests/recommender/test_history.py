import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.common.errors import BadInput
from ebbtide.recommender import amounts, v3
from ebbtide.recommender.estimate import capped, estimate
from ebbtide.recommender.history import LAYOUTS, History
from ebbtide.recommender.tuning import DAY, Tuning

T0, MI, GI = 1_700_000_000, 2**20, 2**30
STEPS = st.lists(
    st.tuples(
        st.sampled_from(["add_cpu", "add_memory", "add_oom"]),
        st.sampled_from("ab"),
        st.sampled_from([-90, 0, 0.25, 60, 3600, DAY, 70 * DAY]),
        st.integers(-1, 4 * GI) | st.integers(0, 3000),
    ),
    max_size=40,
)


def restarted(history, tuning=None):
    return History.load(json.loads(json.dumps(history.save())), tuning or history.tuning)


def steady(days, millicores=500, memory=GI, tuning=None):
    history = History.new(tuning or Tuning())
    for minute in range(days * 1440 + 1):
        history.add_cpu("a", T0 + 60 * minute, millicores)
        history.add_memory("a", T0 + 60 * minute, memory)
    return history


@given(STEPS)
def test_saving_and_loading_after_every_sample_equals_never_stopping(steps):
    running, stopping, at = History.new(Tuning()), History.new(Tuning()), T0
    for method, pod, pause, amount in steps:
        at += pause
        assert getattr(running, method)(pod, at, amount) == getattr(stopping, method)(pod, at, amount)
        stopping = restarted(stopping)
    assert (stopping, estimate(stopping)) == (running, estimate(running))


@given(STEPS)
def test_samples_that_come_again_change_nothing(steps):
    history, at, entered = History.new(Tuning()), T0, []
    for method, pod, pause, amount in steps:
        if method != "add_oom":
            entered.append((method, pod, at := at + abs(pause), amount))
            getattr(history, method)(pod, at, amount)
    before = history.save()
    assert not any(getattr(history, method)(*sample) for method, *sample in entered)
    assert history.save() == before


def test_a_steady_day_by_hand():
    # 500m lies in the bucket that ends at 511m, and 1Gi in the one that ends at 1,077,095,457 bytes.
    lower, target, upper = estimate(steady(1))
    assert target == {"cpu": 511 + 76, "memory": 1_077_095_457 + 161_564_318}
    assert upper == {resource: 2 * amount for resource, amount in target.items()}
    assert lower == {resource: int(amount / 1.001**2) for resource, amount in target.items()}
    assert [len(layout.starts) for layout in LAYOUTS.values()] == [176, 176]


def test_one_sample_gives_no_confidence():
    lower, _, upper = estimate(steady(0))
    assert (lower, upper) == ({"cpu": 25, "memory": 250 * MI}, dict.fromkeys(upper, 10**14))


def test_a_sample_that_was_overtaken_still_counts_once():
    history = History.new(Tuning())
    assert [history.add_cpu("a", T0 + at, 100) for at in (60, 0, 0, 120, 180, 240, 0)] == [1, 1, 0, 1, 1, 1, 0]


def test_the_days_peak_outlives_a_restart():
    history = restarted(steady(0))
    history.add_memory("a", T0 + 3600, 100 * MI)
    assert history.memory == steady(0).memory


def test_an_oom_just_before_a_windows_end_counts_though_it_arrives_after_it():
    history = History.new(Tuning())
    history.add_memory("a", T0, 100 * MI)
    history.add_memory("a", T0 + DAY, 100 * MI)
    history = restarted(history)
    assert history.add_oom("a", T0 + DAY - 1, GI)
    assert estimate(history).target["memory"] > 1.2 * GI
    assert history.knows_oom("a", T0 + DAY - 1)


def test_a_new_half_life_keeps_what_has_decayed():
    history = History.new(Tuning())
    history.add_cpu("a", T0, 100)
    history.add_cpu("a", T0 + 50 * DAY, 100)
    history = restarted(history, Tuning(cpu_histogram_decay_half_life=7 * DAY))
    history.add_cpu("a", T0 + 57 * DAY, 2000)
    assert list(history.cpu.weights.values()) == pytest.approx([0.1, 0.2])


@pytest.mark.parametrize(
    "damage",
    [{"version": 2}, {"cpu": None}, {"samples": []}, {"tracks": {"a": ["x"]}}, {"samples": ["x", 1, 1, 1]}],
    ids=str,
)
def test_a_history_that_cannot_be_read_is_refused(damage):
    with pytest.raises(BadInput, match="cannot be read"):
        History.load(steady(0).save() | damage, Tuning())


def test_v3_carries_a_history_out_and_back_in_without_its_open_peak():
    history = steady(2)
    history.add_memory("a", T0 + 2 * DAY + 60, 8 * GI)
    back = v3.load(json.loads(json.dumps(v3.export(history, T0 + 2 * DAY + 60))), Tuning())
    assert estimate(back) == estimate(steady(2))
    assert estimate(history).target["memory"] > 8 * GI
    assert not back.add_cpu("a", T0 + 2 * DAY, 500)


def test_v3_with_weights_of_epsilon_and_9999_epsilon_is_not_empty():
    saved = {"totalWeight": 1e-4 + 9999e-4, "bucketWeights": {"1": 1, "2": 10000}}
    history = restarted(v3.load({"version": "v3", "cpuHistogram": saved}, Tuning()))
    assert history.measured() == ["cpu"]
    assert history.cpu.percentiles(0.5) == [LAYOUTS["cpu"].starts[3]]


@pytest.mark.parametrize(
    "status",
    [
        {"version": "v2"},
        {"version": "v3", "cpuHistogram": {"totalWeight": -1}},
        {"version": "v3", "cpuHistogram": {"totalWeight": 1, "bucketWeights": {"176": 1}}},
        {"version": "v3", "memoryHistogram": {"totalWeight": 1, "bucketWeights": {"1": "x"}}},
    ],
    ids=str,
)
def test_a_bad_v3_checkpoint_is_refused(status):
    with pytest.raises(BadInput, match="cannot be read"):
        v3.load(status, Tuning())


def test_the_maximum_wins_and_zero_is_unset():
    assert capped({"cpu": 5, "memory": 5}, {"cpu": 20, "memory": 9}, {"cpu": 10, "memory": 0}) == {
        "cpu": 10,
        "memory": 9,
    }


@given(st.sampled_from(amounts.RESOURCES), st.integers(0, 10**6), st.sampled_from([1, 1000, 1024, MI, 10**8]))
def test_quantities_are_exact(resource, amount, factor):
    assert amounts.from_quantity(resource, amounts.to_quantity(resource, amount * factor)) == amount * factor
