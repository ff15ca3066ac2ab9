"""Our readings of a label selector, beside the real API server's."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import CONFIG_MAP
from ebbtide.kube.selectors import LabelSelector, parse_selector, selector_of, selector_text
from tests.fuzz.mutation import accepted, edited
from tests.support.world import new_world

KEYS, VALUES = ["in", "x.io/a"], ["", "1", "notin"]
LABELS = [
    {key: value for key, value in zip(KEYS, (first, second), strict=True) if value is not None}
    for first in (None, *VALUES)
    for second in (None, *VALUES)
]
keys, values = st.sampled_from(KEYS), st.sampled_from(VALUES)
rules = st.fixed_dictionaries({"key": keys, "operator": st.sampled_from(["Exists", "DoesNotExist"])})
rules |= st.fixed_dictionaries(
    {"key": keys, "operator": st.sampled_from(["In", "NotIn"]), "values": st.lists(values, min_size=1, max_size=2)}
)
selectors = st.fixed_dictionaries(
    {"matchLabels": st.dictionaries(keys, values, max_size=1), "matchExpressions": st.lists(rules, max_size=2)}
).filter(lambda selector: any(selector.values()))


@pytest.fixture(scope="module")
def listed(bare_site, new_repository, tmp_path_factory):
    """Gives the sets of labels that the API server selects, or None if it refuses the selector."""

    def select(text):
        try:
            found = world.kube.items(CONFIG_MAP, world.namespace, labels=text)
            return [each["metadata"].get("labels", {}) for each in found]
        except ApiError as error:
            if error.code != 400:
                raise
            return None

    with new_world(bare_site, new_repository, tmp_path_factory.mktemp("selectors")) as world:
        for number, labels in enumerate(LABELS):
            world.create(CONFIG_MAP, f"c{number:02}", {"labels": labels})
        yield select


def matching(terms):
    return [labels for labels in LABELS if all(term.matches(labels) for term in terms)]


@given(selectors)
def test_each_form_of_a_selector_selects_what_the_api_server_does(listed, selector):
    theirs = listed(text := selector_text(selector))
    assert [labels for labels in LABELS if LabelSelector.read(selector, "").matches(labels)] == theirs
    assert matching(selector_of(selector)) == matching(parse_selector(text)) == theirs


@given(edited(["in=1,x.io/a!=notin", "x.io/a in (1,notin),!in", "in notin (1)"], [*"=!(), 1>", "in", " in "]))
def test_text_that_both_accept_selects_the_same(listed, text):
    if (terms := accepted(parse_selector, text)) is not None and (theirs := listed(text)) is not None:
        assert matching(terms) == theirs
