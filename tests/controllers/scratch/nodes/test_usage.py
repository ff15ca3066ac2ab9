"""Allocatable, claims and use."""

import pytest

from ebbtide.controllers.scratch.nodes.pressure import pressures
from ebbtide.controllers.scratch.nodes.usage import allocatable
from ebbtide.controllers.scratch.nodes.view import MIRROR, NodeView
from tests.controllers.scratch.builders import (
    MI,
    accounted,
    container,
    node,
    pod,
    pod_stats,
    policy,
    spec,
    spoilt,
    summary,
    usage,
)


@pytest.mark.parametrize(
    ("sizes", "fields", "expected"),
    [
        ({}, {}, 900 * MI),
        ({}, {"reserve": "100Mi"}, 800 * MI),
        ({}, {"reserve": "25%"}, 650 * MI),
        ({}, {"threshold": "50Mi"}, 900 * MI),
        ({}, {"threshold": "25%", "reserve": 1}, 750 * MI - 1),
        ({}, {"reserve": "1Ti"}, 0),
        ({"allocatable": "0"}, {}, 0),
        ({"capacity": "100Gi", "allocatable": "100Gi"}, {"threshold": "10%"}, 100 * 2**30 - 10737418400),
        ({"capacity": None}, {}, None),
        ({"capacity": "0", "allocatable": "0"}, {}, None),
        ({"allocatable": None}, {}, None),
    ],
)
def test_allocatable_is_the_nodes_figure_less_what_the_policy_holds_back(sizes, fields, expected):
    assert allocatable(NodeView(node(**sizes)), policy(**fields)) == expected


def test_finished_pods_claim_nothing():
    phases = ("Pending", "Running", "Succeeded", "Failed")
    assert usage(*((pod(phase, spec(sizes=[10]), phase), 0) for phase in phases)).claimed == 20


def test_a_sidecar_over_its_own_limit_is_named():
    limited = pod("web", spec(container(limit="1Gi"), init=[container("proxy", limit="10Mi", sidecar=True)]))
    (found,) = accounted(node(), None, [limited], summary([pod_stats("web", main=1, proxy=50)])).pods
    assert found.over_limit == ("container proxy uses 50Mi, over its limit of 10Mi",)


def test_volumes_and_whole_pods_are_over_their_limits_only_past_them():
    limited = pod("web", spec(container(limit="20Mi"), sizes=["10Mi"]))
    assert [len(usage((limited, used)).pods[0].over_limit) for used in (10, 11, 20, 21)] == [0, 1, 1, 2]


@pytest.mark.parametrize(
    ("image_disk", "used", "layers"),
    [(None, 950, None), ((1000, 490), 950, None), ((5000, 500), 50, 900 * MI), ((1000, 100), 50, 900 * MI)],
)
def test_writable_layers_count_against_a_separate_image_disk(image_disk, used, layers):
    found = accounted(node(), policy(), [pod("a")], summary([pod_stats("a", 50, main=900)], image_disk=image_disk))
    assert (found.used, found.pods[0].on_image_disk, bool(pressures(found))) == (used * MI, layers, not layers)


def test_where_only_the_images_are_apart_layers_count_against_the_nodes_disk():
    stats = summary([pod_stats("a", 50, main=900)], image_disk=(5000, 500))
    stats["node"]["runtime"]["containerFs"] = stats["node"]["fs"]
    assert accounted(node(), None, [pod("a")], stats).used == 950 * MI


def test_stats_are_matched_by_uid_and_a_static_pods_through_its_mirror():
    pods = [pod("reborn", uid="new"), pod("etcd", annotations={MIRROR: "hash"})]
    found = accounted(node(), None, pods, summary([pod_stats("reborn", 900), pod_stats("hash", 5)]))
    assert ([each.used for each in found.pods], found.used) == ([None, 5 * MI], 5 * MI)


def test_a_summary_with_any_part_missing_or_odd_never_makes_pressure():
    for broken in spoilt(summary([pod_stats("a", 400, main=400)])):
        found = accounted(node(), policy(threshold="10%"), [pod("a")], broken)
        assert found.used in (None, 800 * MI)
        assert not pressures(found)


def test_no_stats_are_unknown_and_no_pods_are_0():
    failed = accounted(node(), None, [], {}, "it answered 500")
    assert (failed.used, failed.is_known, usage((pod("a"), None)).used, usage().used) == (None, False, None, 0)
