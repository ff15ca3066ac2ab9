"""Pressure, the order of eviction, and what protects a pod, as pure functions."""

from dataclasses import replace

import pytest

from ebbtide.common.times import format_time
from ebbtide.controllers.scratch import guards, order, relief, rounds
from ebbtide.controllers.scratch.guards import Guards
from ebbtide.controllers.scratch.observe import Seen
from ebbtide.controllers.scratch.pressure import pressures
from ebbtide.controllers.scratch.usage import MIRROR, PodUsage, account
from ebbtide.kube import conditions
from ebbtide.kube.conditions import Condition
from ebbtide.kube.merge import merge
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.update import runs
from tests.controllers.scratch.builders import (
    MI,
    SAMPLED,
    container,
    node,
    pod,
    pod_stats,
    policy,
    spec,
    summary,
    usage,
)

NOW = 2_000_000_000
WORKSPACE_POD = {"labels": {names.WORKSPACE_LABEL: "app"}}


@pytest.mark.parametrize(
    ("used", "available", "held", "expected"),
    [
        (800, 200, [], {}),
        (801, 200, [], {"allocatable": 51}),
        (800, 199, [], {"nodeDisk": 51}),
        (751, 249, [], {}),
        (751, 249, ["allocatable"], {"allocatable": 1}),
        (751, 249, ["nodeDisk"], {"nodeDisk": 1}),
        (750, 250, ["allocatable", "nodeDisk"], {}),
    ],
)
def test_a_signal_trips_past_its_line_and_holds_until_the_minimum_reclaim(used, available, held, expected):
    found = usage((pod("a"), used), under=policy(threshold="200Mi", minimumReclaim="50Mi"), available=available)
    assert {each.signal: each.to_reclaim / MI for each in pressures(found, held)} == expected


def test_idle_workspaces_come_first_and_then_the_kubelets_order():
    def asking(name, request, priority=0):
        return pod(name, spec(container(request=f"{request}Mi"), priority=priority))

    expected = [
        (pod("large-idle", **WORKSPACE_POD), 2),
        (pod("small-idle", **WORKSPACE_POD), 1),
        (asking("over-and-unimportant", 0, -1), 1),
        (asking("far-over", 10), 50),
        (asking("large-but-just-over", 500), 501),
        (asking("over-but-important", 0, 1000), 900),
        (asking("within-and-unimportant", 100, -5), 1),
        (asking("at-its-request", 100), 100),
        (asking("well-within", 900), 200),
    ]
    idle = Guards(idle=dict.fromkeys(["large-idle", "small-idle"]))
    assert [each.name for each in order.line(usage(*reversed(expected)), idle)] == [
        p["metadata"]["name"] for p, _ in expected
    ]


@pytest.mark.parametrize(
    ("staying", "used"),
    [
        (pod("critical", spec(priority=2_000_000_000)), 500),
        (pod("mirror", annotations={MIRROR: "mirror"}), 500),
        (pod("daemon", ownerReferences=[{"apiVersion": "apps/v1", "kind": "DaemonSet"}]), 500),
        (pod("without-an-owner", ownerReferences=[]), 500),
        (pod("without-a-controller", ownerReferences=[{"apiVersion": "v1", "kind": "ConfigMap"}]), 500),
        (pod("kept", annotations={names.KEEP: "yes"}), 500),
        (pod("kept-without-a-value", annotations={names.KEEP: ""}), 500),
        (pod("stopping", deletionTimestamp=format_time(NOW)), 500),
        (pod("workspace-not-shown-to-be-idle", **WORKSPACE_POD), 500),
        (pod("without-stats"), None),
    ],
)
def test_some_pods_never_go(staying, used):
    assert [each.name for each in order.line(usage((staying, used), (pod("plain"), 1)), Guards())] == ["plain"]


def chosen(found, held=(), protections=None):
    choice = order.choose(found, protections or Guards(), pressures(found, held), NOW)
    return choice.pod.name if choice.pod else choice.obstacle


def test_nobody_goes_where_all_together_would_not_help():
    critical = pod("critical", spec(priority=2_000_000_000))
    assert chosen(usage((critical, 890), (pod("a"), 20))) == "a"
    assert chosen(usage((critical, 910), (pod("a"), 20))).endswith(
        "only 20Mi; team/critical holds 910Mi, but it is critical"
    )
    assert "hold only 20Mi" in chosen(usage((pod("a"), 20), under=policy(threshold="20%"), available=100))
    assert "hold only 20Mi" in chosen(usage((pod("a"), 20), under=policy(reserve="1Ti")))
    assert "hold only 20Mi" in chosen(usage((pod("a"), 20), under=policy(minimumReclaim="1Ti")), ["allocatable"])


def test_pods_that_are_stopping_count_as_reclaimed_until_they_are_overdue():
    def beside_one_due(at):
        return chosen(usage((pod("going", deletionTimestamp=format_time(at)), 100), (pod("a"), 850)))

    assert (beside_one_due(NOW), beside_one_due(NOW - 61)) == ("pods that are stopping will free 100Mi", "a")


def test_while_the_kubelet_evicts_only_idle_workspaces_go():
    pressed = node(conditions=[{"type": "DiskPressure", "status": "True"}])
    found = usage((pod("a"), 950), (pod("idle", **WORKSPACE_POD), 1), on=pressed)
    assert "DiskPressure" in chosen(found)
    assert chosen(found, protections=Guards(idle={"idle": None})) == "idle"


def test_a_full_image_disk_takes_the_largest_layer_and_says_so():
    stats = summary([pod_stats("volume", 700, main=1), pod_stats("layer", 1, main=600)], image_disk=(5000, 100))
    found = account(node(), policy(threshold="200Mi"), [pod("volume"), pod("layer")], stats)
    assert chosen(found) == "layer"
    assert str(pressures(found)[0]).startswith("the separate image disk, which holds the writable layers, has 100Mi")


def with_status(metadata, *states, **status):
    obj = {"metadata": {"name": "app", "uid": "u", "generation": 1} | metadata}
    return obj | {"status": {"observedGeneration": 1, "conditions": conditions.merged(obj, states, 0)} | status}


READY, CLEAN, HOLDING = Condition("Ready", True, ""), runs.left_on_pod([]), runs.left_on_pod(["/share/state"])
AT_REST = with_status({}, READY, CLEAN, lastUpdate={"state": "succeeded"})
IDLE = with_status({"ownerReferences": [STACK.owner_reference(AT_REST)], "annotations": {names.APPLIED: "1"}}, READY)


def noted(obj, key, value):
    return merge(obj, {"metadata": {"annotations": {key: value}}})


@pytest.mark.parametrize(
    ("workspace", "stack", "words"),
    [
        (None, None, "missing"),
        (noted(IDLE, names.ASSIGNMENT, "run/pod"), AT_REST, "run in progress"),
        (IDLE, merge(AT_REST, {"status": {"currentUpdate": {"name": "run"}}}), "run in progress"),
        (noted(IDLE, names.STATE_ON_POD, "pod"), AT_REST, "only copy"),
        (IDLE, with_status({}, READY, HOLDING), "only copy"),
        (IDLE, None, "no Stack"),
        (IDLE, merge(AT_REST, {"metadata": {"uid": "reborn"}}), "no Stack"),
        (IDLE, merge(AT_REST, {"status": {"lastUpdate": {"state": "failed"}}}), "debugging"),
        (IDLE, with_status({}, READY, lastUpdate={"state": "succeeded"}), "no run has shown"),
        (noted(IDLE, names.APPLIED, None), AT_REST, "no run has shown"),
        (IDLE, noted(AT_REST, names.KEEP, "true"), names.KEEP),
        (IDLE, noted(AT_REST, names.SUSPEND, "True"), "not at rest"),
        (IDLE, merge(AT_REST, {"metadata": {"generation": 2}}), "not at rest"),
        (IDLE, merge(AT_REST, {"metadata": {"deletionTimestamp": "now"}}), "not at rest"),
    ],
)
def test_only_a_stacks_workspace_that_is_idle_and_known_to_hold_no_state_may_go(workspace, stack, words):
    assert guards.workspace_objection(IDLE, AT_REST) == ""
    assert words in guards.workspace_objection(workspace, stack)


def run(at, reason=runs.SUCCEEDED, *facts):
    return {"status": runs.finished({"metadata": {"generation": 1}}, reason, "", at, facts)}


@pytest.mark.parametrize(
    ("updates", "words"),
    [
        ([run(1, runs.ABORTED), run(2, runs.SUCCEEDED, CLEAN), run(3, runs.CANCELED)], None),
        ([run(1, runs.SUCCEEDED, CLEAN), {}], "run in progress"),
        ([run(1, runs.SUCCEEDED, CLEAN), run(1, runs.ABORTED)], "debugging"),
        ([run(1, runs.SUCCEEDED, HOLDING)], "only copy"),
        ([run(1)], "no run has shown"),
    ],
)
def test_the_last_run_in_a_workspace_must_vouch_for_it(updates, words):
    assert words in guards.runs_objection(updates) if words else not guards.runs_objection(updates)


def budget(selector, allowed):
    return with_status({}, disruptionsAllowed=allowed) | {"spec": {"selector": selector}}


@pytest.mark.parametrize(
    ("budgets", "objects"),
    [
        ([budget({}, 0)], True),
        ([budget({}, 1)], False),
        ([budget({}, 1), budget({"matchLabels": {"app": "db"}}, 1)], True),
        ([budget(None, 0), budget({"matchLabels": {"app": "web"}}, 0)], False),
    ],
)
def test_disruption_budgets(budgets, objects):
    assert bool(guards.budget_objection(PodUsage("team", "a", "a", labels={"app": "db"}), budgets)) == objects


def decided(found, now=NOW, minimum="0", **status):
    metadata = {"name": "n", "creationTimestamp": format_time(NOW - 100)}
    record = {"metadata": metadata, "status": {"policy": "p", "signals": ["allocatable"]} | status}
    return relief.decide(
        Seen(now, record, node(), replace(found, policy=policy(mode="EvictPods", minimumReclaim=minimum)))
    )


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
    under_the_line = usage((pod("a"), 890))
    assert evicted(decided(under_the_line, minimum="50Mi")) == ["a"]
    assert [write.verb for write in decided(under_the_line, minimum="50Mi", policy="other").writes] == ["delete"]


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
    assert not decided(account(node(), None, [], {}, "it answered 500"), **spent).writes
    assert [write.verb for write in decided(usage(at=SAMPLED + 1), **spent).writes] == ["delete"]


def test_passes_that_ask_for_the_same_round_make_the_same_marker():
    stored = with_status({"creationTimestamp": format_time(NOW)}) | {"spec": {"interval": "5m"}}
    assert not rounds.schedule(stored, NOW + 100, 90).markers
    (first,), (second,) = (rounds.schedule(stored, NOW + late, 90).markers for late in (220, 280))
    assert (first.event().get_id(), first.due) == (second.event().get_id(), NOW + 300)
