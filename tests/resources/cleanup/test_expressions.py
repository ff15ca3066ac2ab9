"""Which fields an expression reads, and the bound on what it may copy."""

import jmespath
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.common.errors import BadInput
from ebbtide.resources.cleanup.expressions import EVERYTHING, Expression

NAMES = str([f"n{number}" for number in range(50)])
LITERAL = f"`{[0] * 50}`"


def test_filters_by_long_lists_of_names_do_not_multiply():
    expression = Expression(f"containers[?contains({NAMES}, name)].env[] | [?contains({NAMES}, name)].name")
    assert expression({"containers": [{"name": "n1", "env": [{"name": "n2"}, {"name": "other"}]}]}) == ["n2"]


@pytest.mark.parametrize(
    "text",
    [
        f"map(&{LITERAL}, {LITERAL})",
        f"{LITERAL}[*].not_null({LITERAL})",
        f"{NAMES}[?{NAMES}]",
        f"{NAMES}[?@].{NAMES}",
        " | ".join(["[@, @]"] * 10),
    ],
    ids=["map", "projection", "condition", "filter", "pipe"],
)
def test_one_that_multiplies_is_refused(text):
    with pytest.raises(BadInput, match="could copy"):
        Expression(text)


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
