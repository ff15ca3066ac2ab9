"""Strategic merge."""

from copy import deepcopy

import pytest

from ebbtide.common.errors import BadInput
from ebbtide.kube.merge import merge

A, B = {"name": "a", "image": "1"}, {"name": "b", "image": "2"}
TCP, UDP = {"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}
CASES = {
    "maps merge": ("labels", {"a": "1", "b": "1"}, {"b": "2"}, {"a": "1", "b": "2"}),
    "null deletes": ("labels", {"a": "1", "b": "1"}, {"a": None, "c": None}, {"b": "1"}),
    "a map is deleted": ("spec", {"a": {"b": 1}}, {"a": {"$patch": "delete"}}, {}),
    "a map is replaced": ("labels", {"a": "1"}, {"$patch": "replace", "b": "2"}, {"b": "2"}),
    "plain lists are replaced": ("args", ["a", "b"], ["c"], ["c"]),
    "containers merge by name": ("containers", [A], [B, {"name": "a", "tty": True}], [A | {"tty": True}, B]),
    "an item is deleted": ("containers", [A, B], [{"name": "a", "$patch": "delete"}], [B]),
    "a list is replaced": ("containers", [A], [B, {"$patch": "replace"}], [B]),
    "a volume keeps one source": (
        "volumes",
        [{"name": "v", "emptyDir": {}}],
        [{"name": "v", "nfs": {}}],
        [{"name": "v", "nfs": {}}],
    ),
    "one port serves two protocols": ("ports", [], [TCP, UDP], [TCP, UDP]),
}


@pytest.mark.parametrize(("field", "base", "patch", "merged"), CASES.values(), ids=CASES)
def test_a_patch_merges_as_kubernetes_users_expect_and_changes_neither_input(field, base, patch, merged):
    inputs = deepcopy([{field: base}, {field: patch}])
    assert merge(*inputs) == {field: merged}
    assert inputs == [{field: base}, {field: patch}]


@pytest.mark.parametrize("item", [{"value": "1"}, {"name": ["a"]}, "text", None])
def test_an_item_without_its_merge_key_is_refused_with_its_path(item):
    with pytest.raises(BadInput, match=r"^spec\.containers\[0\]\.env\[1\]\.name: required"):
        merge({}, {"containers": [{"name": "a", "env": [{"name": "A"}, item]}]}, "spec")
