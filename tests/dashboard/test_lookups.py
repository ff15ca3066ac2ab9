"""Look-ups that viewers share."""

import threading

from ebbtide.dashboard import lookups
from tests.support.waiting import until


def test_look_ups_are_shared_and_bounded():
    shared, release, calls = lookups.Lookups(), threading.Event(), []

    def look_up():
        calls.append(1)
        return release.wait()

    assert all(shared.read(number // 2, look_up, 60, 0).value is None for number in range(1000))
    until(lambda: len(calls) == lookups.MOST_AT_ONCE)
    assert len(shared._kept) == lookups.MOST_KEPT
    release.set()
    until(lambda: shared.read("again", look_up, 60, 0).value)
    assert shared.read("again", look_up, 60, 0).value
    assert len(calls) == lookups.MOST_AT_ONCE + 1
