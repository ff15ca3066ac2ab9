"""Allocatable, claims and use, as pure functions."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import MAX_BYTES, bytes_quantity, format_bytes, parse_quantity
from ebbtide.controllers.scratch import usage as scratch_usage
from ebbtide.controllers.scratch.pressure import is_known, pressures
from ebbtide.controllers.scratch.usage import account
from ebbtide.controllers.workspace.pod import template
from ebbtide.hosts.settings import AllSettings
from ebbtide.pods import storage
from ebbtide.resources import names
from ebbtide.resources.scratch import schema
from tests.controllers.scratch.builders import (
    MI,
    STORAGE,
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
    assert scratch_usage.allocatable(node(**sizes), policy(**fields)) == expected


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"reserve": "10GB"}, "spec.reserve: '10GB' is not a quantity"),
        ({"reserve": "-1Gi"}, "spec.reserve: must not be negative"),
        ({"reserve": True}, "spec.reserve: 'True' is not a quantity"),
        ({"threshold": "500m"}, "spec.threshold: '500m' is in fractions of a byte"),
        ({"threshold": 0.15}, "spec.threshold: '0.15' is in fractions of a byte"),
        *[
            ({"threshold": text}, "spec.threshold: ")
            for text in ("100%", "-5%", "7,5%", "%", "nodefs.available<10%", "")
        ],
        ({"minimumReclaim": "101%"}, "spec.minimumReclaim: '101%' is not a percentage below 100"),
        ({"mode": "Evict"}, "spec.mode: "),
        ({"treshold": "10%"}, "spec.treshold: unknown field"),
        ({"nodeSelector": {}}, "spec.nodeSelector: selects everything"),
        ({"nodeSelector": {"pool": "ci"}}, "spec.nodeSelector.pool: unknown field"),
        ({"interval": "0s"}, "spec.interval: "),
    ],
)
def test_a_bad_policy_names_its_field_and_does_nothing(fields, problem):
    invalid = policy(**{"mode": "EvictPods", "reserve": "1Ti"} | fields)
    assert invalid.problem.startswith(problem)
    assert (invalid.spec.mode, invalid.spec.oversized, scratch_usage.allocatable(node(), invalid)) == (
        "Report",
        "Warn",
        900 * MI,
    )


@pytest.mark.parametrize(
    ("operator", "values", "selected"),
    [("In", ["a"], ["a"]), ("NotIn", ["a"], ["b", None]), ("Exists", [], ["a", "b"]), ("DoesNotExist", [], [None])],
)
def test_node_selectors(operator, values, selected):
    chosen = policy(nodeSelector={"matchExpressions": [{"key": "pool", "operator": operator, "values": values}]})
    assert [pool for pool in ("a", "b", None) if chosen.selects({"pool": pool} if pool else {})] == selected


def test_the_first_policy_by_name_has_a_node():
    stored = [
        {"metadata": {"name": "b"}},
        {"metadata": {"name": "a", "deletionTimestamp": "now"}},
        {"metadata": {"name": "c"}},
    ]
    assert schema.policy_for(node(), schema.in_order(reversed(stored))).name == "b"


@pytest.mark.parametrize(
    ("pod_spec", "request_", "claim"),
    [
        (spec(), 0, 0),
        (spec(container("a", 1), container("b", 2)), 3, 3),
        (spec(container(limit=7)), 7, 7),
        (spec(container(request=0, limit=7)), 0, 0),
        (spec(container(request=3), init=[container("i", 10)]), 10, 10),
        (spec(container(request=3), init=[container("s", 2, sidecar=True), container("i", 10)]), 12, 12),
        (spec(container(request=9), init=[container("i", 10), container("s", 2, sidecar=True)]), 11, 11),
        (spec(container(request=3), overhead={STORAGE: 4}), 7, 7),
        (spec(container(request=3), sizes=[4, 5]), 3, 9),
        (spec(container(request=30), sizes=[4, 5]), 30, 30),
        (
            spec(sizes=[4, {}, {"medium": "Memory", "sizeLimit": 50}, {"medium": "HugePages-2Mi", "sizeLimit": 50}]),
            0,
            4,
        ),
        (spec(sizes=["1e5000"]), 0, MAX_BYTES),
    ],
)
def test_a_claim_is_the_larger_of_the_request_and_the_size_limits(pod_spec, request_, claim):
    assert (storage.request(pod_spec), storage.claim(pod_spec)) == (request_, claim)


def test_finished_pods_claim_nothing():
    phases = ("Pending", "Running", "Succeeded", "Failed")
    assert usage(*((pod(phase, spec(sizes=[10]), phase), 0) for phase in phases)).claimed == 20


def test_a_sidecar_over_its_own_limit_is_named():
    limited = pod("web", spec(container(limit="1Gi"), init=[container("proxy", limit="10Mi", sidecar=True)]))
    (found,) = account(node(), None, [limited], summary([pod_stats("web", main=1, proxy=50)])).pods
    assert found.over_limit == ("container proxy uses 50Mi, over its limit of 10Mi",)


def test_volumes_and_whole_pods_are_over_their_limits_only_past_them():
    limited = pod("web", spec(container(limit="20Mi"), sizes=["10Mi"]))
    assert [len(usage((limited, used)).pods[0].over_limit) for used in (10, 11, 20, 21)] == [0, 1, 1, 2]


@pytest.mark.parametrize(
    ("image_disk", "used", "layers"),
    [(None, 950, None), ((1000, 490), 950, None), ((5000, 500), 50, 900 * MI), ((1000, 100), 50, 900 * MI)],
)
def test_writable_layers_count_against_a_separate_image_disk(image_disk, used, layers):
    found = account(node(), policy(), [pod("a")], summary([pod_stats("a", 50, main=900)], image_disk=image_disk))
    assert (found.used, found.pods[0].on_image_disk, bool(pressures(found))) == (used * MI, layers, not layers)


def test_where_only_the_images_are_apart_layers_count_against_the_nodes_disk():
    stats = summary([pod_stats("a", 50, main=900)], image_disk=(5000, 500))
    stats["node"]["runtime"]["containerFs"] = stats["node"]["fs"]
    assert account(node(), None, [pod("a")], stats).used == 950 * MI


def test_stats_are_matched_by_uid_and_a_static_pods_through_its_mirror():
    pods = [pod("reborn", uid="new"), pod("etcd", annotations={scratch_usage.MIRROR: "hash"})]
    found = account(node(), None, pods, summary([pod_stats("reborn", 900), pod_stats("hash", 5)]))
    assert ([each.used for each in found.pods], found.used) == ([None, 5 * MI], 5 * MI)


def test_a_summary_with_any_part_missing_or_odd_never_makes_pressure():
    for broken in spoilt(summary([pod_stats("a", 400, main=400)])):
        found = account(node(), policy(threshold="10%"), [pod("a")], broken)
        assert found.used in (None, 800 * MI)
        assert not pressures(found)


def test_no_stats_are_unknown_and_no_pods_are_0():
    failed = account(node(), None, [], {}, "it answered 500")
    assert (failed.used, is_known(failed), usage((pod("a"), None)).used, usage().used) == (None, False, None, 0)


@given(st.integers(0, MAX_BYTES) | st.integers(0, 2**20).map(lambda count: count << 20))
def test_a_written_quantity_is_exact(count):
    assert parse_quantity(bytes_quantity(count)) == count


def test_sizes_for_people():
    assert list(map(format_bytes, (0, 1000, 1536, 100 * MI, 2**63))) == ["0B", "1000B", "1.5Ki", "100Mi", "8Ei"]


def workspace_pod(default=None, size=None, **fields):
    metadata = {"name": "app", "annotations": {names.SCRATCH_SIZE: size} if size else {}}
    return template({"metadata": metadata, "spec": fields}, AllSettings(workspace_scratch_size=default))["spec"]


def share(**source):
    return {"podTemplate": {"spec": {"volumes": [{"name": "share"} | source]}}}


@pytest.mark.parametrize(
    ("given", "size_limit", "request_"),
    [
        ({}, None, None),
        ({"default": "2Gi"}, "2Gi", "2Gi"),
        ({"default": "2Gi", "size": " 1.5Gi"}, "1536Mi", "1536Mi"),
        ({"default": "2Gi", "size": "0"}, None, None),
        ({"size": "2Gi", "resources": {"requests": {STORAGE: "3Gi"}}}, "2Gi", "3Gi"),
        ({"size": "2Gi", "resources": {"requests": {STORAGE: "1Mi"}, "limits": {STORAGE: "1Gi"}}}, "2Gi", "1Gi"),
        ({"size": "2Gi"} | share(emptyDir={"sizeLimit": "5Gi"}), "5Gi", "5Gi"),
        ({"size": "2Gi"} | share(emptyDir={"medium": "Memory"}), None, None),
        ({"size": "2Gi"} | share(persistentVolumeClaim={"claimName": "c"}), None, None),
    ],
)
def test_a_workspace_gets_its_scratch_size_and_a_matching_request(given, size_limit, request_):
    made = workspace_pod(**given)
    assert made["volumes"][0].get("emptyDir", {}).get("sizeLimit") == size_limit
    assert made["containers"][0]["resources"]["requests"].get(STORAGE) == request_


def test_a_bad_scratch_size_is_named():
    with pytest.raises(BadInput, match=f"^metadata.annotations.{names.SCRATCH_SIZE}: '2GB' is not a quantity"):
        workspace_pod(size="2GB")
    with pytest.raises(BadInput, match=r"^workspace-scratch-size: '500m' is in fractions of a byte"):
        AllSettings.read({"workspace-scratch-size": "500m"}, "")
