"""What is written for a node under pressure."""

from dataclasses import replace

import pytest

from ebbtide.common.times import format_time
from ebbtide.controllers.scratch.eviction.decide import decide
from ebbtide.controllers.scratch.eviction.observed import Observed
from ebbtide.controllers.scratch.nodes.view import NodeView
from ebbtide.resources.scratch.view import PodName, ScratchPressureView, Version
from tests.controllers.scratch.builders import NOW, SAMPLED, accounted, node, pod, policy, spec, usage


def decided(found, now=NOW, minimum="0", **status):
    metadata = {"name": "n", "creationTimestamp": format_time(NOW - 100)}
    record = {"metadata": metadata, "status": {"policy": "p", "signals": ["allocatable"]} | status}
    found = replace(found, policy=policy(mode="EvictPods", minimumReclaim=minimum))
    return decide(Observed(now, ScratchPressureView(record), NodeView(node()), found))


def evicted(plan):
    return [write.ref.name for write in plan.writes if write.verb == "evict"]


@pytest.mark.parametrize(
    ("ages_and_sizes", "expected"),
    [
        ([(200, 1)], "p0"),
        ([(10, 1)], "important"),
        ([(10, 2), (200, 1)], "p1"),
        ([(10, 200), (200, 1)], "p0"),
        ([(10, 100), (10, 99)], "p0"),
    ],
)
def test_a_pod_that_came_after_the_pressure_began_goes_only_if_that_is_needed(ages_and_sizes, expected):
    """Or the replacements of a small pod would be evicted without end, and the one that fills the disk never."""
    pods = [
        (pod(f"p{number}", creationTimestamp=format_time(NOW - age)), size)
        for number, (age, size) in enumerate(ages_and_sizes)
    ]
    rest = 1050 - sum(size for _, size in pods)
    assert evicted(decided(usage(*pods, (pod("important", spec(priority=1000)), rest)))) == [expected]


def test_a_signal_that_tripped_under_another_policy_evicts_nobody():
    below_the_threshold = usage((pod("a"), 890))
    assert evicted(decided(below_the_threshold, minimum="50Mi")) == ["a"]
    assert [write.verb for write in decided(below_the_threshold, minimum="50Mi", policy="other").writes] == ["delete"]


TOLD = {
    "leaving": "a",
    "toldAt": format_time(NOW),
    "spentSample": format_time(SAMPLED),
    "lookAgainAt": format_time(NOW + 15),
}


def test_waiting_for_a_pod_keeps_one_timer():
    found = usage((pod("a", deletionTimestamp=format_time(NOW + 600)), 950), (pod("b"), 950), at=SAMPLED + 10)
    assert not decided(found, NOW + 14, **TOLD).writes
    late = decided(found, NOW + 300, **TOLD)
    assert ([write.body["leaving"] for write in late.writes], late.requeue_at) == (["a"], NOW + 315)


def test_an_evicted_pod_is_awaited_although_the_api_servers_clock_is_behind():
    found = usage((pod("a", deletionTimestamp=format_time(NOW - 600)), 950), (pod("b"), 950), at=SAMPLED + 10)
    assert [write.body["leaving"] for write in decided(found, NOW + 59, **TOLD).writes] == ["a"]


def test_a_removal_that_was_entered_but_never_made_is_given_up_and_decided_anew():
    found = usage((pod("a"), 950), at=SAMPLED + 10)
    (write,) = decided(found, NOW + 60, **TOLD).writes
    assert "leaving" not in write.body
    assert not decided(found, NOW + 61, **write.body).writes
    again = decided(replace(found, sampled_at=SAMPLED + 20), NOW + 75, **write.body)
    assert [each.verb for each in again.writes] == ["status", "evict"]


def test_a_record_outlasts_its_sample_and_a_failure_of_the_stats():
    spent = {"spentSample": format_time(SAMPLED)}
    assert not decided(usage(), **spent).writes
    assert not decided(accounted(node(), None, [], {}, "it answered 500"), **spent).writes
    assert [write.verb for write in decided(usage(at=SAMPLED + 1), **spent).writes] == ["delete"]


def test_the_pod_and_the_version_of_its_workspace_are_read_as_they_are_stored():
    record = ScratchPressureView({"status": {"pod": "team/app-workspace-0", "workspace": "3f2a-9c/417"}})
    assert (record.pod, record.workspace_version) == (PodName("team", "app-workspace-0"), Version("3f2a-9c", "417"))
    assert (ScratchPressureView({}).pod, ScratchPressureView({}).workspace_version) == (None, None)
