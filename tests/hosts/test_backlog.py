"""Changes that wait for the sink."""

from dataclasses import replace

import pytest

from ebbtide.hosts.backlog import Backlog
from ebbtide.runtime.hints import Changed

A, B = (Changed("pulumi.com/v1", "Stack", "team", name) for name in "ab")


def holding(*changes):
    backlog = Backlog()
    for change in changes:
        backlog.add(change)
    return backlog


def backing_off():
    """A has failed so often that it now waits the longest time."""
    backlog = Backlog()
    for _ in range(10):
        backlog.add(A)
        backlog.done(backlog.take(0), failed=True)
    return backlog


def test_a_burst_for_one_object_merges_and_keeps_its_place():
    backlog = holding(A, B, *[A] * 100)
    assert len(backlog) == 2
    assert [backlog.take(0) for _ in range(3)] == [A, B, None]


def test_a_change_during_a_send_is_sent_after_it_and_never_beside_it():
    backlog = holding(A)
    backlog.add(backlog.take(0))
    assert backlog.take(0) is None
    backlog.done(A, failed=False)
    assert backlog.take(0) == A
    backlog.done(A, failed=False)
    assert len(backlog) == 0


def test_a_failed_send_comes_back_by_itself():
    backlog = holding(A)
    backlog.done(backlog.take(0), failed=True)
    assert backlog.take(60) == A


def test_an_object_that_keeps_failing_does_not_hold_up_others():
    backlog = backing_off()
    backlog.add(B)
    assert [backlog.take(0), backlog.take(0), len(backlog)] == [B, None, 2]


@pytest.mark.parametrize("during_a_send", [False, True])
def test_a_new_change_does_not_wait_for_the_backoff(during_a_send):
    backlog = backing_off()
    backlog.add(A)
    if during_a_send:
        backlog.add(backlog.take(0))
        backlog.done(A, failed=True)
    assert backlog.take(0) == A


def test_merged_changes_spare_only_the_reconcilers_that_each_of_them_spares():
    backlog, change = Backlog(), Changed("v1", "Pod", "team", "app")
    for spares in (("a", "b"), ("b", "c")):
        backlog.add(replace(change, spares=spares))
    taken = backlog.take(0)
    assert taken.spares == ("b",)
    backlog.add(replace(change, spares=("c",)))
    backlog.done(taken, failed=False)
    taken = backlog.take(0)
    assert taken.spares == ("c",)
    backlog.done(taken, failed=True)
    backlog.add(replace(change, spares=("a",)))
    assert backlog.take(0).spares == ()
