"""Verdicts on single objects, and the expressions behind them."""

from types import SimpleNamespace

import jmespath
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.common.errors import BadInput
from ebbtide.common.times import format_time, parse_time
from ebbtide.controllers.cleanup.conditions import policy_rule
from ebbtide.controllers.cleanup.facts import Member
from ebbtide.controllers.cleanup.janitor import janitor_rule
from ebbtide.kube.kinds import CONFIG_MAP, POD
from ebbtide.kube.merge import merge
from ebbtide.kube.selectors import selector_text
from ebbtide.resources.cleanup.expressions import EVERYTHING, Expression
from ebbtide.resources.cleanup.janitor import Janitor
from ebbtide.resources.cleanup.schema import CleanupSpec
from ebbtide.resources.kinds import STACK

NOW = parse_time("2030-01-10T00:00:00Z")
TARGET = {"apiVersion": "v1", "kind": "ConfigMap"}
ORPHAN = {"orphanOf": {"apiVersion": "v1", "kind": "Pod"}}


def thing(name="thing", days=5, **metadata):
    usual = {"name": name, "namespace": "team", "uid": name, "resourceVersion": "1"}
    return {"metadata": merge(usual | {"creationTimestamp": format_time(NOW - days * 86400)}, metadata)}


def owned_by(*owners):
    return thing(ownerReferences=[kind.owner_reference(thing(name)) for kind, name in owners])


def judged(when, obj, newest=()):
    spec = CleanupSpec.read({"target": TARGET, "when": when}, "spec")
    facts = SimpleNamespace(owner_lives=lambda kind, where, name, **_: name == "alive", newest=lambda *_: newest)
    return policy_rule(spec.target, spec.when, CONFIG_MAP, POD, 500).verdict(CONFIG_MAP, obj, NOW, facts).reason


@pytest.mark.parametrize(
    ("when", "obj", "reason"),
    [
        (ORPHAN, thing(), "Matched"),
        (ORPHAN, thing("alive"), "OwnerExists"),
        (ORPHAN, owned_by((POD, "alive")), "OwnerExists"),
        (ORPHAN, owned_by((POD, "gone"), (POD, "alive")), "OwnerExists"),
        (ORPHAN, owned_by((POD, "gone"), (STACK, "other")), "OtherOwner"),
        (ORPHAN | {"olderThan": "1w"}, thing(), "TooYoung"),
        (ORPHAN | {"expression": "data"}, thing(), "ExpressionFalse"),
        (ORPHAN, thing(annotations={"ebbtide.dev/keep": ""}), "KeepAnnotation"),
        (ORPHAN, thing(annotations={"ebbtide.dev/keep": "False"}), "Matched"),
        (ORPHAN, thing(deletionTimestamp="2030-01-09T00:00:00Z"), "Terminating"),
        (ORPHAN, thing(namespace="kube-public"), "SystemNamespace"),
        (ORPHAN, thing(uid=None), "NoIdentity"),
        ({"olderThan": "4d23h"}, thing(), "Matched"),
        ({"olderThan": "1d", "ageFrom": "at"}, thing(), "AgeUnknown"),
        ({"olderThan": "1d", "ageFrom": "at"}, thing() | {"at": "2030-01-09T03:00:00+02:00"}, "TooYoung"),
        ({"olderThan": "1d", "ageFrom": "at"}, thing() | {"at": "2030-01-09T01:00:00+02:00"}, "Matched"),
        ({"olderThan": "1d", "ageFrom": "at"}, thing() | {"at": "2030-01-01"}, "ExpressionError"),
        ({"olderThan": "1d", "ageFrom": "at"}, thing() | {"at": 0}, "ExpressionError"),
        ({"expression": "n > `1`"}, thing() | {"n": "2"}, "ExpressionError"),
        ({"keepLast": {"count": 1}}, thing(), "NoGroup"),
    ],
)
def test_all_conditions_must_hold_and_doubt_keeps(when, obj, reason):
    assert judged(when, obj) == reason


@given(st.lists(st.integers(0, 3), min_size=1, max_size=8), st.integers(1, 4))
def test_keep_last_leaves_exactly_the_newest(ages, count):
    group = [thing(f"o{number}", days, labels={"app": "a"}) for number, days in enumerate(ages)]
    newest = sorted(map(Member.of, group))[-count:]
    kept = [judged({"keepLast": {"count": count, "byLabel": "app"}}, obj, newest) != "Matched" for obj in group]
    assert sorted(age for age, stays in zip(ages, kept, strict=True) if stays) == sorted(ages)[:count]


@pytest.mark.parametrize(
    ("annotations", "reason"),
    [
        ({}, "TimeToLiveExpired"),
        ({"janitor/ttl": "1w"}, "NotExpired"),
        ({"janitor/ttl": "FOREVER"}, "NoExpiry"),
        ({"janitor/ttl": "0s"}, "NoExpiry"),
        ({"janitor/ttl": "1h30m"}, "BadAnnotation"),
        ({"janitor/ttl": "9" * 30 + "w"}, "BadAnnotation"),
        ({"janitor/ttl": "forever", "janitor/expires": "2030-01-09"}, "ExpiryTimeReached"),
        ({"janitor/ttl": "soon", "janitor/expires": "2030-01-09T23:59"}, "ExpiryTimeReached"),
        ({"janitor/ttl": "forever", "janitor/expires": "0001-01-01"}, "ExpiryTimeReached"),
        ({"janitor/ttl": "forever", "janitor/expires": "01/02/2030"}, "BadAnnotation"),
        ({"janitor/ttl": "forever", "janitor/expires": "2030-01-10T00:30:00Z"}, "DeleteNotification"),
        ({"janitor/ttl": "7230m", "janitor/notified": "yes"}, "NotExpired"),
        ({"deployed": "2030-01-09T12:00:00Z"}, "NotExpired"),
        ({"deployed": "2020-01-01T00:00:00Z", "janitor/ttl": "1w"}, "NotExpired"),
        ({"deployed": "yesterday"}, "BadAnnotation"),
    ],
)
def test_an_annotation_outranks_a_rule_that_gives_everything_a_day(annotations, reason):
    rules = [{"id": "all", "resources": ["*"], "jmespath": "metadata", "ttl": "1d"}]
    options = Janitor.read({"rules": rules, "deleteNotification": "1h", "deploymentTimeAnnotation": "deployed"}, "")
    rule = janitor_rule(options, options.rules, [CONFIG_MAP], 500, [])
    assert rule.verdict(CONFIG_MAP, thing(annotations=annotations), NOW, None).reason == reason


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
        ({"target": {"excludeNamespaces": ["prod-*"]}}, "spec.target.excludeNamespaces[0]"),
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


def test_likely_slips_in_kube_janitors_options_get_a_warning():
    rules = [{"id": "slip", "resources": ["*"], "jmespath": "metadata.labels.env != prod", "ttl": "1d"}]
    options = Janitor.read({"rules": rules, "excludeResources": "configmap"}, "")
    exclusion, rule = janitor_rule(options, options.rules, [CONFIG_MAP], 500, []).warnings
    assert ("excluding configmap has no effect" in exclusion, "rule slip: prod" in rule) == (True, True)


def test_a_selector_becomes_the_text_that_a_list_takes():
    terms = [{"key": "b", "operator": "NotIn", "values": ["x", "y"]}, {"key": "c", "operator": "DoesNotExist"}]
    assert selector_text({"matchLabels": {"a": "1"}, "matchExpressions": terms}) == "a=1,b notin (x,y),!c"


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("metadata.ownerReferences[?kind == 'Job'].name | length(@) > `0`", {"metadata"}),
        ("!(spec.a) && starts_with(metadata.name, 'x')", {"spec", "metadata"}),
        ("keys(@)", {EVERYTHING}),
    ],
)
def test_an_expression_says_which_fields_it_reads(text, fields):
    assert Expression(text).fields == fields


FORMS = [
    "{} || {}",
    "{} == {}",
    "[{}, {}]",
    "{} | {}",
    "({})[?{}]",
    "({}).*.[{}]",
    "not_null({}, {})",
    "{{a: {}, b: !({})}}",
]
EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b", "a.b", "b[0]", "b[].a", "b[1:]", "@", "*", "`1`", "map(&a, to_array(b))"]),
    lambda parts: st.builds(str.format, st.sampled_from(FORMS), parts, parts),
    max_leaves=5,
)


@given(EXPRESSIONS)
def test_leaving_out_the_fields_that_an_expression_does_not_read_changes_nothing(text):
    whole, expression = {"a": {"a": 1, "b": [2]}, "b": [{"a": 3}, {"b": 4}], "c": {"a": 5}}, Expression(text)
    needed = {key: value for key, value in whole.items() if expression.fields & {key, EVERYTHING}}
    assert expression(needed) == jmespath.search(text, whole)
