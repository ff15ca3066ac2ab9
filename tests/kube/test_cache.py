"""The cache, which a watch and our own writes fill in any order."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.kube.cache import Store

LABEL = "ebbtide.dev/source"


def version(number, name="app", namespace="team", **labels):
    labels = {LABEL: labels["source"]} if "source" in labels else labels
    return {"metadata": {"namespace": namespace, "name": name, "resourceVersion": str(number), "labels": labels}}


def whole(*objects, **scope):
    store = Store(**scope)
    for obj in objects:
        store.take(obj)
    store.is_whole = True
    return store


def names_in(store, namespace="", labels=""):
    found = store.items(namespace, labels)
    return found and [each["metadata"]["name"] for each in found]


@given(st.lists(st.booleans(), min_size=1, max_size=8), st.data())
def test_it_ends_as_the_watch_does_however_early_or_late_the_answers_to_writes_come(deletions, data):
    watch = [(version(number, source=str(number)), gone) for number, gone in enumerate(deletions, start=9)]
    steps = [lambda store, obj=obj, gone=gone: store.take(obj, gone=gone) for obj, gone in watch]
    for obj, _ in watch:  # The answer to a write that ends a deletion is the object too.
        steps.insert(data.draw(st.integers(0, len(steps))), lambda store, obj=obj: store.keep(obj))
    store = whole()
    for step in steps:
        step(store)
    last, gone = watch[-1]
    assert store.get(("team", "app")) == (None if gone else last)
    assert names_in(store, labels=LABEL) == ([] if gone else ["app"])


def test_our_write_shows_at_once_and_an_older_change_does_not_undo_it():
    store = whole(version(9))
    store.keep(version(11))
    store.take(version(10), gone=True)
    assert store.get(("team", "app")) == version(11)


@pytest.mark.parametrize("scope", [{"namespace": "other"}, {"name": "other"}, {"label": "other"}])
def test_a_write_that_its_watch_would_never_correct_is_not_kept(scope):
    (store := whole(**scope)).keep(version(1))
    assert store.get(("team", "app")) is None


@pytest.mark.parametrize(
    ("namespace", "labels", "expected"),
    [
        ("", "", ["d", "a", "b", "c"]),
        ("team", LABEL, ["a", "b"]),
        ("", f"{LABEL}=x", ["d", "a"]),
        ("", f"{LABEL}=z", []),
        *(("", labels, None) for labels in ("tier", f"!{LABEL}", f"{LABEL}!=x", f"{LABEL}==x", f"{LABEL},tier")),
    ],
)
def test_it_answers_only_the_lists_that_it_can(namespace, labels, expected):
    store = whole(
        version(1, "a", source="y"),
        version(2, "a", source="x"),
        version(3, "b", source="y"),
        version(4, "c", tier="web"),
        version(5, "d", "else", source="x"),
    )
    assert names_in(store, namespace, labels) == expected


def test_a_reader_cannot_change_what_the_next_one_gets():
    store = whole(version(1))
    store.get(("team", "app"))["metadata"].clear()
    assert store.get(("team", "app")) == version(1)


def test_the_values_of_a_label_come_from_the_index():
    store = Store()
    for number, (namespace, labels) in enumerate(
        [("a", {"ebbtide.dev/x": "1"}), ("b", {"ebbtide.dev/x": "2"}), ("a", {})]
    ):
        metadata = {"namespace": namespace, "name": f"n{number}", "resourceVersion": str(number + 1), "labels": labels}
        store.take({"metadata": metadata})
    assert store.label_values("", "ebbtide.dev/x") is None
    store.is_whole = True
    assert store.label_values("", "ebbtide.dev/x") == {("a", "n0"): "1", ("b", "n1"): "2"}
    assert (store.label_values("b", "ebbtide.dev/x"), store.label_values("", "app")) == ({("b", "n1"): "2"}, None)
