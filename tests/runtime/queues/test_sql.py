"""What SQLite and PostgreSQL do beyond the contract."""

import json

import pytest

from ebbtide.runtime import events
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


def put(queue, namespace, count, **extensions):
    for number in range(count):
        queue.put(events.extended(Wake("stack", namespace, f"s{number}").event(), **extensions))


def namespaces(entries):
    return [json.loads(entry.body)["data"]["namespace"] for entry in entries]


def test_namespaces_take_turns_and_background_work_goes_last(queue):
    put(queue, "resync", 2, cause="background")
    put(queue, "flood", 4)
    put(queue, "team", 2)
    queue.put(Wake("stack", "later", "app").event(), 600)
    one_by_one = [entry for _ in range(9) for entry in queue.receive(1, 600)]
    assert namespaces(one_by_one) == ["flood", "team", "flood", "team", "flood", "flood", "resync", "resync"]


def test_background_work_can_be_left_and_takes_no_other_marker_with_it(queue):
    put(queue, "team", 2, cause="background")
    put(queue, "team", 1)
    assert [len(queue.receive(9, 600, background=each)) for each in (False, True)] == [1, 2]


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_shard_takes_its_own_markers_and_those_of_no_shard(request, kind):
    url = request.getfixturevalue(f"{kind}_url")
    for shard in ("a", "b", None):
        put(open_queue(url, shard), shard or "none", 1)
    assert namespaces(open_queue(url, "a").receive(9, 600)) == ["a", "none"]
    assert namespaces(open_queue(url).receive(9, 600)) == ["b"]
