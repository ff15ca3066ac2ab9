"""The quick set. `python -m tests.faults` plays all schedules."""

import itertools
from collections import Counter

import pytest

from ebbtide.kube.kinds import POD
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from tests.faults import schedules
from tests.faults.cycles import CYCLES, STACKS, Cycle, Goal, add_stack, in_sync, reclaimed
from tests.faults.lab import new_lab
from tests.faults.run import Player, Run
from tests.faults.safeguards import SAFEGUARDS
from tests.faults.schedules import Fault, Schedule

SLOW_TO_FIND = ("agent-id", "journal", "plan-binding")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with new_lab(tmp_path_factory.mktemp("faults")) as lab:
        yield lab


@pytest.fixture(scope="module")
def player(lab):
    return Player(lab)


def check(result):
    assert result.violation is None, "\n".join([*result.trace[-60:], result.schedule.dumps()])
    assert result.struck


@pytest.mark.parametrize(
    ("cycle", "count"),
    [("reclaim", 1), ("destroy", 1), ("kill", 1), ("cleanup", 3), ("budget", 2), ("sizing", 3), ("eviction", 3)],
)
@pytest.mark.long
def test_the_first_seeds_reach_the_fault_free_end_state(player, cycle, count):
    for seed in itertools.islice((seed for seed in itertools.count() if schedules.cycle_of(seed) == cycle), count):
        check(player.play(schedules.from_seed(seed, player.points_of)))


@pytest.mark.parametrize(
    ("cycle", "fault"),
    [
        ("slots", Fault("stall", "write configmaps PATCH", 2)),
        ("prerequisites", Fault("drop", "marker stack", 1)),
        ("outputs", Fault("crash-after", "write secrets PATCH", 3)),
        ("polls", Fault("freeze", "write stacks PATCH", 3)),
        ("drift", Fault("crash-before", "write updates POST", 2)),
        ("approval", Fault("crash-after", "write updates POST", 4)),
        ("pressure", Fault("overtake", "write workspaces DELETE", 1)),
        ("defaults", Fault("500", "admit", 1)),
        ("cleanup", Fault("freeze", "write secrets PATCH", 1)),
    ],
)
def test_three_replicas_keep_the_rules_and_reach_each_goal(lab, cycle, fault):
    """With no run to compare with, which would double the time."""
    check(Run(lab, Schedule(cycle, (fault,), replicas=3, shuffle=1), None).play())


def test_an_emptied_state_goes_although_its_first_delete_fails(player):
    check(player.play(Schedule("destroy", (Fault("500", "write secrets by agent DELETE", 1),))))


def test_an_accepted_run_has_its_three_retries_anew(player):
    point = "write secrets by agent PATCH"
    check(result := player.play(Schedule("kill", (Fault("crash-after", point, 9), Fault("crash-before", point, 21)))))
    assert sum("world            PATCH stacks/app" in line for line in result.trace) == 1  # To accept, and no more.


@pytest.mark.long
def test_a_frozen_invocation_does_not_call_a_workspace_reclaimed_that_was_made_meanwhile(player):
    check(player.play(Schedule("pressure", (Fault("freeze", "get stacks", 1),), replicas=3, shuffle=82)))


def test_a_pass_outlives_the_api_server(player):
    check(player.play(schedules.restart("cleanup", player.points_of("cleanup"))))


@pytest.mark.long
def test_a_saved_schedule_takes_the_same_course(player):
    crashes = schedules.everywhere(player.points_of("cleanup"))
    schedule = schedules.packed("cleanup", crashes, 9)[0]._replace(replicas=3, shuffle=5)
    check(first := player.play(schedule))
    assert player.play(Schedule.loads(schedule.dumps())).points == first.points
    assert player.play(schedule._replace(shuffle=6)).points != first.points


@pytest.mark.parametrize(
    "safeguard",
    [
        pytest.param(each, id=name, marks=[pytest.mark.long] * (name in SLOW_TO_FIND))
        for name, each in SAFEGUARDS.items()
    ],
)
def test_a_missing_safeguard_is_found(player, safeguard):
    suspects = safeguard.suspects(player)
    with safeguard.removal():
        found = next((result for result in map(player.play, suspects) if result.violation), None)
    assert found
    assert found.violation.rule == safeguard.rule
    check(player.play(found.schedule))


@pytest.mark.parametrize(
    ("cached", "expected"),
    [
        (True, {"reclaimed": (10, 18, 34), "retained": (8, 15, 31), "warm": (4, 16, 19)}),
        (False, {"reclaimed": (10, 72, 34), "retained": (8, 56, 31), "warm": (4, 37, 19)}),
    ],
)
def test_the_invocations_reads_and_writes_of_a_sync(lab, monkeypatch, cached, expected):
    """Here the order of events is fixed, and so the counts are exact."""
    costs = {}

    def steps(run):
        def so_far():
            verbs = Counter(point.split()[0] for point in run.injector.points if " by agent" not in point)
            return run.functions.invocations, verbs["get"] + verbs["list"], verbs["write"]

        def sync(name, goal):
            before = so_far()
            yield Goal(lambda: goal() and not run.functions.has_unsent())
            costs[name] = tuple(new - old for old, new in zip(before, so_far(), strict=True))

        add_stack(run, "gone", workspaceReclaimPolicy="Delete")
        yield from sync("reclaimed", lambda: reclaimed(run, "gone") and not run.mirror.all(POD))
        add_stack(run)
        yield from sync("retained", lambda: in_sync(run))
        run.patch(STACK, "app", metadata={"annotations": {names.RECONCILE_REQUEST: "again"}})
        yield from sync("warm", lambda: "reconcileRequest" in run.mirror.get(STACK, "app")["status"]["lastUpdate"])
        yield Goal(lambda: True)

    monkeypatch.setitem(CYCLES, "syncs", Cycle(steps, STACKS, is_admitted=False))
    assert Run(lab, Schedule("syncs", cached=cached), None).play().violation is None
    assert costs == expected
