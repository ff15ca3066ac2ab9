"""What a ScratchPolicy accepts, and which nodes it has."""

import pytest

from ebbtide.controllers.scratch.nodes.usage import allocatable
from ebbtide.controllers.scratch.nodes.view import NodeView
from ebbtide.resources.scratch.schema import policy_for
from ebbtide.resources.scratch.view import ScratchPolicyView, in_order
from tests.controllers.scratch.builders import MI, node, policy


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
    assert (invalid.spec.mode, invalid.spec.oversized, allocatable(NodeView(node()), invalid)) == (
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
    assert policy_for({}, in_order(map(ScratchPolicyView, reversed(stored)))).name == "b"
