"""The order of eviction, and when no pod goes."""

import pytest

from ebbtide.common.times import format_time
from ebbtide.controllers.scratch.eviction import ranking
from ebbtide.controllers.scratch.eviction.protection import Protections
from ebbtide.controllers.scratch.nodes.pressure import pressures
from ebbtide.controllers.scratch.nodes.view import MIRROR
from ebbtide.resources import names
from tests.controllers.scratch.builders import (
    NOW,
    accounted,
    container,
    node,
    pod,
    pod_stats,
    policy,
    spec,
    summary,
    usage,
)

WORKSPACE_POD = {"labels": {names.WORKSPACE_LABEL: "app"}}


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
    idle = Protections(idle=dict.fromkeys(["large-idle", "small-idle"]))
    assert [each.name for each in ranking.rank(usage(*reversed(expected)), idle)] == [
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
    assert [each.name for each in ranking.rank(usage((staying, used), (pod("plain"), 1)), Protections())] == ["plain"]


def chosen(found, held=(), protections=None):
    choice = ranking.choose(found, protections or Protections(), pressures(found, held), NOW, None)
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
    assert chosen(found, protections=Protections(idle={"idle": None})) == "idle"


def test_a_full_image_disk_takes_the_largest_layer_and_says_so():
    stats = summary([pod_stats("volume", 700, main=1), pod_stats("layer", 1, main=600)], image_disk=(5000, 100))
    found = accounted(node(), policy(threshold="200Mi"), [pod("volume"), pod("layer")], stats)
    assert chosen(found) == "layer"
    assert str(pressures(found)[0]).startswith("the separate image disk, which holds the writable layers, has 100Mi")
