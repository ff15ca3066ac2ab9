"""How often a resync looks at objects that are stuck."""

import pytest

from ebbtide.runtime.agenda import LOOKS_AT_WAITING, Agenda
from ebbtide.runtime.hints import MOST_NAMED, Wake

NOW, MINUTE = 1_800_000_000, 60


def looks(count, waited, resyncs):
    """For each stuck object, the times at which it is woken."""
    found = {f"s{number}": set() for number in range(count)}
    for now in range(NOW, NOW + resyncs * MINUTE, MINUTE):
        agenda = Agenda(now, MINUTE)
        for name in found:
            agenda.add(Wake("stack", "team", name), now, NOW - waited)
        for wake in agenda.wakes():
            found[wake.name].add(wake.due or now)
    return list(found.values())


@pytest.mark.parametrize(("count", "waited"), [(LOOKS_AT_WAITING, 86400), (500, 30)])
def test_few_stuck_objects_and_those_with_recent_news_get_a_look_in_each_resync(count, waited):
    assert {len(times) for times in looks(count, waited, 2)} == {2}


def test_many_share_the_looks_and_none_is_left_out():
    found = looks(300, 86400, 64)
    assert all(found)
    assert sum(map(len, found)) <= 64 * LOOKS_AT_WAITING


def test_no_pause_is_longer_than_the_wait_before_it():
    assert max(map(min, looks(300, 8 * MINUTE, 10))) <= NOW + 8 * MINUTE


@pytest.mark.parametrize("votes", [(0, None), (None, 0), (0, NOW)])
def test_news_of_any_object_ends_the_backoff_of_its_owner(votes):
    agenda = Agenda(NOW, MINUTE)
    for number in range(300):
        for waiting_since in votes:
            agenda.add(Wake("stack", "team", f"s{number}"), NOW, waiting_since)
    assert [wake.due for wake in agenda.wakes()] == [None] * 300


@pytest.mark.parametrize(("members", "named"), [(1, 1), (MOST_NAMED, MOST_NAMED), (MOST_NAMED + 5, 0)])
def test_a_wake_names_all_its_members_or_none(members, named):
    agenda = Agenda(NOW, MINUTE)
    for number in range(members):
        agenda.add(Wake("source", "", "key"), NOW + 5, None, f"team/s{number}")
    assert [len(wake.about) for wake in agenda.wakes()] == [named]
