"""What SQLite and PostgreSQL do beyond the contract."""

import pytest

from ebbtide.runtime.hints import Wake
from ebbtide.runtime.queues import open_queue


@pytest.fixture(params=["sqlite", "postgres"])
def queue(request):
    return open_queue(request.getfixturevalue(f"{request.param}_url"))


def marker(due=None, name="app"):
    return Wake("stack", "team", name, due).event()


@pytest.mark.parametrize("delays", [(0, 600), (600, 0)])
def test_equal_markers_merge_and_the_sooner_time_wins(queue, delays):
    for delay in delays:
        queue.put(marker(), delay)
    assert (queue.depth(), len(queue.receive(10, 600))) == (1, 1)


def test_an_object_keeps_only_its_newest_dead_letter(queue):
    queue.put_dead(marker(0), "oldest")
    for event, error in [(marker(1), "old"), (marker(name="other"), "other"), (marker(2), "new")]:
        queue.put(event)
        queue.dead_letter(*queue.receive(1, 600), error)
    assert sorted(entry.error for entry in queue.entries(dead=True)) == ["new", "other"]


def test_a_redriven_marker_is_due_now_although_its_equal_waits(queue):
    queue.put_dead(marker(), "it broke")
    queue.put(marker(), 600)
    assert (queue.redrive(), len(queue.receive(10, 600))) == (1, 1)
