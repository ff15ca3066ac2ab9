"""Which specs a CleanupPolicy may have."""

import pytest

from ebbtide.common.errors import BadInput
from ebbtide.kube.merge import merge
from ebbtide.kube.selectors import selector_text
from ebbtide.resources.cleanup.schema import CleanupSpec

TARGET = {"apiVersion": "v1", "kind": "ConfigMap"}
ORPHAN = {"orphanOf": {"apiVersion": "v1", "kind": "Pod"}}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"when": None}, "spec.when: required"),
        ({"interval": "0"}, "spec.interval"),
        ({"interval": 0}, "spec.interval"),
        ({"when": {"olderThan": "0s"}}, "spec.when.olderThan"),
        ({"when": {"expression": ""}}, "spec.when.expression"),
        ({"when": {"expression": 'status.phase != "Running"'}}, "write 'Running' for text"),
        ({"when": {"expression": "prod != metadata.labels.env"}}, "write 'prod' for text"),
        ({"when": {"expression": '!contains(["prod"], metadata.namespace)'}}, "write 'prod' for text"),
        ({"target": {"labelSelector": ""}}, "labelSelector: is empty"),
        ({"target": {"labelSelector": {"matchLabels": {}}}}, "selects everything"),
        ({"when": {"expression": "length(a, b)"}}, "length() takes 1"),
        ({"when": {"expression": "!" * 1999 + "a"}}, "spec.when.expression"),
        ({"when": {"expression": "a" * 2001}}, "longer than 2000"),
        ({"when": {"keepLast": {"count": 0}}}, "keepLast.count"),
        ({"when": {"ageFrom": "at"}}, "spec.when.olderThan: required"),
        ({"when": {"orphanOf": {"kind": "Node", "orFinished": True}}}, "only to Pods"),
        ({"target": {"apiVersion": "v1/namespaces/x"}}, "spec.target.apiVersion"),
        ({"target": {"apiVersion": "../v1"}}, "spec.target.apiVersion"),
        ({"target": {"namespaces": []}}, "spec.target.namespaces"),
        ({"target": {"excludeNamespaces": ["prod-?"]}}, "spec.target.excludeNamespaces[0]"),
        ({"target": {"labelSelector": {"app": "a"}}}, "app: unknown field"),
        ({"target": {"labelSelector": {"matchLabels": {"a": "b,c"}}}}, "not a valid value"),
        ({"janitor": {}}, "spec.janitor"),
        ({"pageSize": 0}, "spec.pageSize"),
    ],
)
def test_a_spec_that_might_delete_more_than_was_meant_is_refused(change, named):
    with pytest.raises(BadInput) as caught:
        CleanupSpec.read(merge({"target": TARGET, "when": ORPHAN}, change), "spec")
    assert named in str(caught.value)


def test_a_condition_that_was_left_empty_does_not_vanish():
    with pytest.raises(BadInput, match=r"spec\.when\.expression: is empty"):
        CleanupSpec.read({"target": TARGET, "when": {"olderThan": "1d", "expression": None}}, "spec")


def test_a_selector_becomes_the_text_that_a_list_takes():
    terms = [{"key": "b", "operator": "NotIn", "values": ["x", "y"]}, {"key": "c", "operator": "DoesNotExist"}]
    assert selector_text({"matchLabels": {"a": "1"}, "matchExpressions": terms}) == "a=1,b notin (x,y),!c"
