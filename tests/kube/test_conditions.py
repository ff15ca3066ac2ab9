"""Conditions, and the life of an Update that is told in them."""

import pytest

from ebbtide.common.times import format_time
from ebbtide.kube import conditions
from ebbtide.kube.conditions import Condition
from ebbtide.resources.update import runs
from tests.support.builders import NOW, condition, stack, update


@pytest.mark.parametrize(("status", "since"), [(True, NOW), (False, NOW + 5)])
def test_the_transition_time_moves_only_with_the_status(status, since):
    before = stack(status={"conditions": [condition("Ready")]}, generation=7)
    after = conditions.merged(before, [Condition("Ready", status, "Other")], NOW + 5)
    assert after == [condition("Ready", status, "Other", at=since) | {"observedGeneration": 7}]


def test_conditions_of_others_stay_and_dropped_ones_go():
    before = stack(status={"conditions": [condition("Theirs"), condition("Stalled")]})
    assert conditions.merged(before, [], NOW, drop=["Stalled"]) == [condition("Theirs")]


def test_an_unknown_condition_is_neither_true_nor_false():
    assert conditions.find(stack(status={"conditions": [condition("Ready", "Unknown")]}), "Ready") is None


@pytest.mark.parametrize("reason", [runs.SUCCEEDED, runs.FAILED, runs.ABORTED])
def test_an_update_waits_then_runs_then_is_complete_however_it_ends(reason):
    waiting = update()
    running = waiting | {"status": runs.claimed(waiting, "pod-1", "agent-1", NOW + 1)}
    ended = running | {"status": runs.finished(running, reason, "x" * 100_000, NOW + 2)}
    phases = [(runs.is_waiting(u), runs.is_running(u), runs.is_complete(u)) for u in (waiting, running, ended)]
    assert phases == [(True, False, False), (False, True, False), (False, False, True)]
    assert (runs.claimed_by(running, "pod-1"), runs.claimed_by(running, "pod-2")) == (True, False)
    assert (runs.outcome(ended), ended["status"]["startTime"]) == (reason, format_time(NOW + 1))
    assert len(str(ended)) < 10_000


def test_an_update_that_does_not_say_how_it_ended_is_not_a_success():
    assert runs.outcome({"status": {"conditions": [condition("Complete")]}}) == runs.FAILED
