"""From what an engine prints to what people see."""

import json

import pytest

from ebbtide.agent.engines.pulumi import output
from ebbtide.agent.engines.pulumi import proposal as pulumi
from ebbtide.agent.engines.tofu import proposal as tofu
from ebbtide.agent.plans import masking
from ebbtide.agent.plans.proposal import Difference, Proposal, Step, differences
from ebbtide.agent.state.snapshot import Identity
from ebbtide.resources.plan.document import DOCUMENT_FORM, SENSITIVE, UNKNOWN, Attribute
from ebbtide.resources.update.records import Counts


@pytest.mark.parametrize(
    ("before", "after", "sensitive", "unknown", "expected"),
    [
        ({"a": 1, "b": [1, 2]}, {"a": 1, "b": [1]}, [], None, [(("b", 1), 2, None, False, False)]),
        (None, {"a": {}}, [], {"id": True}, [(("a",), None, {}, False, False), (("id",), None, None, False, True)]),
        ({"a": {"b": 1}}, {"a": {"b": 2}}, [{}, {"a": True}], None, [(("a",), {"b": 1}, {"b": 2}, True, False)]),
        ({"a": ["x"]}, {"a": "y"}, [{"a": [True]}], None, [(("a",), ["x"], "y", True, False)]),
        ({"a": "x"}, {"a": "x"}, [{"a": True}], {"a": False}, []),
    ],
)
def test_differences_go_down_to_single_values_but_never_into_a_secret(before, after, sensitive, unknown, expected):
    assert list(differences(before, after, sensitive, unknown)) == expected


@pytest.mark.parametrize(
    ("entry", "action"),
    [
        ({"change": {"actions": ["create", "delete"]}}, "replace"),
        ({"change": {"actions": ["delete"]}, "deposed": "01"}, "delete"),
        ({"change": {"actions": ["forget"]}}, "forget"),
        ({"change": {"actions": ["no-op"], "importing": {"id": "1"}}}, "import"),
        ({"change": {"actions": ["no-op"]}, "previous_address": "a.old"}, "move"),
        ({"change": {"actions": ["no-op"]}}, None),
        ({"change": {"actions": ["read"]}, "mode": "data"}, None),
    ],
)
def test_each_change_of_opentofu_has_one_action(entry, action):
    found = tofu.steps({"resource_changes": [{"address": "a.b", "mode": "managed"} | entry]})
    assert [step.action for step in found] == [action] * bool(action)


def test_a_replacement_of_pulumi_is_one_change_with_its_reasons(log):
    def state(**inputs):
        return {"type": "a:b:C", "custom": True, "inputs": inputs}

    unknown = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
    step = {"urn": "u", "oldState": state(zone="a", key="[secret]"), "newState": state(zone=unknown, key="[secret]")}
    reasons = {"replaceReasons": ["zone"], "diffReasons": ["zone", "key"]}
    steps = [step | reasons | {"op": "replace"}, step | {"op": "delete-replaced"}, step | {"urn": "v", "op": "same"}]
    (change,) = masking.document(pulumi.read(steps, Identity(), "v3"), log).changes
    assert change.action == "replace"
    assert change.attributes == [Attribute("zone", '"a"', UNKNOWN, True), Attribute("key", SENSITIVE, SENSITIVE)]


def test_pulumis_summary_is_counted():
    shown = "Resources:\n    + 2 created\n    ~ 1 to update\n    +-3 replaced\n    6 changes. 1 unchanged\n"
    assert output.counts(shown) == Counts(create=2, update=1, replace=3)


@pytest.mark.parametrize("count", [2000, 20_000])
def test_a_plan_that_is_too_large_keeps_what_destroys(log, count):
    large = [Difference(("text",), None, "é" * 1000)]
    steps = [Step(f"a.b[{number}]", "create", "", large) for number in range(count)] + [Step("z.z", "delete", "")]
    shown = masking.document(Proposal(steps, "", ""), log)
    assert (shown.abridged, shown.changes[-1].address) == (True, "z.z")
    assert shown.summary == f"Plan: {count} to create, 1 to delete."
    assert (len(shown.changes) == count + 1) == (count == 2000)
    assert len(json.dumps(json.loads(DOCUMENT_FORM.encode(shown)))) < 2**20
