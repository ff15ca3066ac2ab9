"""Conditions, and the life of an Update that is told in them."""

import pytest

from ebbtide.kube.conditions import Condition
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update import runs
from ebbtide.resources.update.records import Claim
from ebbtide.resources.update.view import UpdateView
from tests.support.builders import NOW, condition, stack, update


@pytest.mark.parametrize(("status", "since"), [(True, NOW), (False, NOW + 5)])
def test_the_transition_time_moves_only_with_the_status(status, since):
    before = StackView(stack(status={"conditions": [condition("Ready")]}, generation=7))
    after = before.conditions_with([Condition("Ready", status, "Other")], NOW + 5)
    assert after == [condition("Ready", status, "Other", at=since) | {"observedGeneration": 7}]


def test_conditions_of_others_stay_and_dropped_ones_go():
    before = StackView(stack(status={"conditions": [condition("Theirs"), condition("Stalled")]}))
    assert before.conditions_with([], NOW, drop=["Stalled"]) == [condition("Theirs")]


def test_an_unknown_condition_is_neither_true_nor_false():
    assert StackView(stack(status={"conditions": [condition("Ready", "Unknown")]})).condition("Ready") is None


@pytest.mark.parametrize("reason", [runs.SUCCEEDED, runs.FAILED, runs.ABORTED])
def test_an_update_waits_then_runs_then_is_complete_however_it_ends(reason):
    pending, claim = UpdateView(update()), Claim("agent-1", "pod-1")
    running = pending.with_status(pending.status_claimed(claim, NOW + 1))
    ended = running.with_status(running.status_complete(reason, "x" * 100_000, NOW + 2))
    phases = [(each.is_pending, each.is_running, each.is_complete) for each in (pending, running, ended)]
    assert phases == [(True, False, False), (False, True, False), (False, False, True)]
    assert (pending.claim, running.claim) == (None, claim)
    assert (ended.outcome, ended.started_at) == (reason, NOW + 1)
    assert len(str(ended.raw)) < 10_000


def test_an_update_that_does_not_say_how_it_ended_is_not_a_success():
    assert UpdateView(update()).with_status({"conditions": [condition("Complete")]}).outcome == runs.FAILED
