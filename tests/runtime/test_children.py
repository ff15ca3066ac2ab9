"""A child is written only when its parent wants something new, or it has drifted."""

import pytest

from ebbtide.kube.kinds import SERVICE
from ebbtide.kube.view import View
from ebbtide.resources.kinds import STACK, WORKSPACE
from ebbtide.runtime import children
from tests.support.builders import stack, workspace

SPEC = {"cpu": "0.5", "items": [{"a": 1}, {"b": 2}], "off": False}


def service(spec):
    return SERVICE.new({"name": "s", "namespace": "team"}, spec=spec)


@pytest.mark.parametrize(
    ("wanted", "live", "writes"),
    [
        pytest.param(SPEC, SPEC, 0, id="the same"),
        pytest.param(SPEC, {"cpu": "500m", "items": [{"a": 1, "x": 1}, {}, {"b": 2}], "y": 1}, 0, id="rewritten"),
        pytest.param(SPEC, SPEC | {"cpu": "1"}, 1, id="a value drifted"),
        pytest.param(SPEC, SPEC | {"items": [{"a": 1}]}, 1, id="an item is gone"),
        pytest.param(SPEC, SPEC | {"off": True}, 1, id="a switch drifted"),
        pytest.param({"cpu": "0.5"}, SPEC, 1, id="the parent dropped a field"),
    ],
)
def test_only_a_real_difference_causes_an_apply(wanted, live, writes):
    (first,) = children.ensure(SERVICE, service(SPEC), None)
    stored = first.body | {"spec": live}
    assert [(w.verb, w.observed) for w in children.ensure(SERVICE, service(wanted), View(stored, SERVICE))] == [
        ("apply", stored)
    ] * writes


@pytest.mark.parametrize(
    ("metadata", "foreign", "leftover"),
    [
        ({"ownerReferences": [STACK.owner_reference(stack())]}, False, False),
        ({"ownerReferences": [STACK.owner_reference(stack(uid="earlier"))]}, False, True),
        ({"ownerReferences": [WORKSPACE.owner_reference(workspace())], "labels": {"of": "app"}}, True, False),
        ({"labels": {"of": "app"}}, False, False),
        ({}, True, False),
        ({"ownerReferences": [STACK.owner_reference(stack()) | {"apiVersion": "pulumi.com.example/v1"}]}, True, False),
    ],
)
def test_an_object_with_our_childs_name_is_told_by_its_owner_or_else_its_label(metadata, foreign, leftover):
    live, parent = View(workspace(**metadata), WORKSPACE), View(stack(), STACK)
    assert children.is_foreign(live, parent, "of") == foreign
    assert children.is_leftover(live, parent) == leftover
