"""Work that waits for the sink."""

import pytest

from ebbtide.hosts.workqueue import WorkQueue
from ebbtide.runtime.hints import Cause, Wake

A, B = (Wake("stack", "team", name) for name in "ab")
WORKERS = 8


def holding(*wakes, background=False):
    queue = WorkQueue(WORKERS)
    for wake in wakes:
        queue.add(wake, background=background)
    return queue


def many(namespace, count=100):
    return [Wake("stack", namespace, f"s{number}") for number in range(count)]


def take(queue, timeout=0):
    return (work := queue.take(timeout)) and work.wake


def take_all(queue):
    return list(iter(lambda: queue.take(0), None))


def backing_off():
    """A has failed so often that it now waits the longest time."""
    queue = holding()
    for _ in range(10):
        queue.add(A)
        queue.done(take(queue), failed=True)
    return queue


def test_a_burst_for_one_key_merges_and_keeps_its_place():
    queue = holding(A, B, *[A] * 100)
    assert len(queue) == 2
    assert [take(queue) for _ in range(3)] == [A, B, None]


def test_a_change_during_a_send_is_sent_after_it_and_never_beside_it():
    queue = holding(A)
    queue.add(take(queue))
    assert take(queue) is None
    queue.done(A, failed=False)
    assert take(queue) == A
    queue.done(A, failed=False)
    assert len(queue) == 0


def test_a_failed_send_comes_back_by_itself():
    queue = holding(A)
    queue.done(take(queue), failed=True)
    assert take(queue, 60) == A


def test_a_key_that_keeps_failing_does_not_hold_up_others():
    queue = backing_off()
    queue.add(B)
    assert [take(queue), take(queue), len(queue)] == [B, None, 2]


@pytest.mark.parametrize("during_a_send", [False, True])
def test_a_new_change_does_not_wait_for_the_backoff(during_a_send):
    queue = backing_off()
    queue.add(A)
    if during_a_send:
        queue.add(take(queue))
        queue.done(A, failed=True)
    assert take(queue) == A


def test_a_change_goes_before_background_work_even_for_a_key_that_waits_there():
    queue = holding(*(first_list := many("team")), background=True)
    queue.add(A)
    queue.add(first_list[-1])
    queue.add(A, background=True)
    assert take_all(queue) == [
        (A, Cause.CHANGE),
        (first_list[-1], Cause.CHANGE),
        *((each, Cause.BACKGROUND) for each in first_list[: WORKERS // 4]),
    ]


def test_background_work_can_be_held_back():
    assert holding(A, background=True).take(0, background=False) is None


def test_namespaces_take_turns():
    queue = holding(*many("one"), *many("two"), A)
    assert [take(queue).namespace for _ in range(5)] == ["one", "two", "team", "one", "two"]


def test_what_a_burst_has_begun_goes_before_the_rest_of_it():
    queue = holding(*many("team"))
    first = take(queue)
    queue.add(follower := Wake("workspace", "team", first.name))
    assert take(queue) == follower


def test_floods_leave_workers_for_a_quiet_namespace():
    queue = holding(*many("one"), *many("two"))
    assert [work.cause for work in take_all(queue)] == [Cause.BURST] * WORKERS
    queue.add(A)
    assert take_all(queue) == [(A, Cause.CHANGE)]
