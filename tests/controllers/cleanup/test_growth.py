"""The bound on what an expression may copy stops those that multiply, and no others."""

import pytest

from ebbtide.common.errors import BadInput
from ebbtide.resources.cleanup.expressions import Expression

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
