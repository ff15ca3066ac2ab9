"""Cleanup policies, JMESPath, and kube-janitor's rules and annotations."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.controllers.cleanup.rules.janitor import EXPIRES, TTL, janitor_rule
from ebbtide.controllers.cleanup.rules.when import when_rule
from ebbtide.kube.kinds import CONFIG_MAP, POD
from ebbtide.resources import names
from ebbtide.resources.cleanup.expressions import EVERYTHING, Expression, Unanswerable, check_comparisons
from ebbtide.resources.cleanup.janitor import Janitor, read_rules
from ebbtide.resources.cleanup.schema import CleanupSpec
from tests.controllers.cleanup.builders import NOW, thing
from tests.fuzz.mutation import accepted, edited, mutated

pytestmark = pytest.mark.filterwarnings("ignore:deprecated string literal syntax")

OBJECT = thing(labels={"a": "b"}) | {"spec": {"n": 2, "list": [{"k": "v"}, {"k": 1}]}, "status": {"phase": "Failed"}}
EXPRESSIONS = [
    "status.phase == 'Failed' && !(spec.n > `1`)",
    "contains(['a', 'b'], metadata.labels.a) || spec.list[?k == 'v'].k | [0]",
    "max_by(spec.list[:1], &k).{a: k, b: to_string(@)}",
    "merge(spec, status).* | length(map(&type(@), @))",
    "_context.pvc_is_not_mounted && sort_by(spec.list, &k)",
]
PIECES = [*"@*.|&!()[]{}`'\",:?-0<", "", "[]", "::0", "spec", "status", "sum(", "join(", "not_null(", "`1e999`"]
POLICY = {
    "target": {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "namespaces": ["team"],
        "labelSelector": {"matchLabels": {"a": "b"}},
    },
    "when": {
        "orphanOf": {"apiVersion": "v1", "kind": "Pod"},
        "olderThan": "1h",
        "ageFrom": "metadata.creationTimestamp",
        "expression": EXPRESSIONS[1],
        "keepLast": {"count": 1, "byLabel": "a"},
    },
    "pageSize": 10,
}
RULES = {"rules": [{"id": "r", "resources": ["configmaps"], "jmespath": "metadata.labels.a == 'b'", "ttl": "1d"}]}
LOOKUPS = SimpleNamespace(owner_lives=lambda *_, **__: False, newest=lambda *_: [])


def answer(expression, obj):
    try:
        return repr(expression(obj))
    except Unanswerable as error:
        return str(error)


@given(edited(EXPRESSIONS, PIECES))
@example("status.phase == 'Running' ||& spec.n")
def test_an_expression_is_refused_or_reads_only_the_fields_that_it_declares(text):
    if expression := accepted(Expression, text):
        accepted(check_comparisons, text)
        part = {key: value for key, value in OBJECT.items() if {key, EVERYTHING} & expression.fields}
        assert answer(expression, part) == answer(expression, OBJECT)


@given(mutated([POLICY]))
def test_a_policy_is_refused_or_has_a_condition_and_spares_what_is_kept(written):
    if spec := accepted(CleanupSpec.read, written, "spec"):
        rule = when_rule(spec.target, spec.when, CONFIG_MAP, POD, spec.page_size)
        decision = rule.decide(ObjectView(OBJECT, CONFIG_MAP), NOW, LOOKUPS)
        assert decision.action == "keep" or decision.detail
        kept = ObjectView(thing(annotations={names.KEEP: "true"}), CONFIG_MAP)
        assert rule.decide(kept, NOW, LOOKUPS).action == "keep"


def janitor_says(obj, rules=()):
    return janitor_rule(Janitor(), rules, [CONFIG_MAP], 500, []).decide(ObjectView(obj, CONFIG_MAP), NOW, LOOKUPS)


@given(mutated([RULES]))
def test_rules_are_refused_or_spare_what_was_made_just_now(document):
    if rules := accepted(read_rules, [("file", document)], "file"):
        assert janitor_says(thing(days=0, labels={"a": "b"}), rules).action == "keep"


@given(edited(["5d", "120h", "0s", "forever"], [*"0159smhdw -.", "", "\n", "\u0661", "9" * 30]))
def test_a_ttl_deletes_only_if_it_is_a_whole_number_of_one_unit_that_has_passed(ttl):
    unit = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}.get(ttl[-1:], 0)
    passed = ttl.isascii() and ttl[:-1].isdigit() and 0 < int(ttl[:-1]) * unit < 5 * 86400
    assert (janitor_says(thing(days=5, annotations={TTL: ttl})).action == "delete") == passed


@given(edited(["2030-01-09", "2030-01-09T23:59", "2030-01-10T00:00:01Z"]) | st.dates().map(str))
def test_an_expiry_deletes_only_once_its_day_has_begun(text):
    if janitor_says(thing(annotations={EXPIRES: text})).action == "delete":
        day = map(int, text.upper().partition("T")[0].split("-"))
        assert datetime(*day, tzinfo=UTC).timestamp() < NOW
