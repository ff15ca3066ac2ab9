"""The forms in which the product stores its own records."""

import json
import random
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import pytest

from ebbtide.common.codec import Json, Line, Unreadable


@dataclass(frozen=True)
class Sample:
    name: str
    size: int = 0


class Pair(NamedTuple):
    token: str
    parts: int


@dataclass(frozen=True)
class Nested:
    samples: dict[int, list[Sample]] = field(default_factory=dict)
    at: float = field(default=0.0, metadata={"key": "lastAt"})
    stage: Literal["begun", "done"] = "begun"
    pair: Pair | None = None
    span: tuple[int, str] | None = field(default=None, metadata={"null": True})


LINE = Line(Sample, "v2 name={name} size={size}", "({name}).")
JSON = Json(Nested, format=1)


def test_the_first_form_of_a_line_is_written():
    assert LINE.encode(Sample("a", 5)) == "v2 name=a size=5"


@pytest.mark.parametrize(
    ("text", "record"),
    [("v2 name=a size=5", Sample("a", 5)), (b"v2 name=a=b size=007", Sample("a=b", 7)), ("(a).", Sample("a"))],
)
def test_each_form_of_a_line_is_read(text, record):
    assert LINE.decode(text) == LINE.read(text) == record


@pytest.mark.parametrize(
    "text",
    [
        *(f"v2 name=hush size={size}" for size in ("", "-1", "1.5", "\u0665", "9" * 19, "5 more", "5\n")),
        "v3 name=hush size=5",
        "not v2 name=hush size=5",
        "v2 name=hush hush size=5",
        "(hush)!",
        b"hush\xff",
        "",
    ],
)
def test_a_line_must_match_in_whole_and_is_never_quoted(text):
    with pytest.raises(Unreadable) as raised:
        LINE.decode(text)
    assert "hush" not in str(raised.value)
    assert LINE.read(text) is None


def test_a_field_of_a_line_may_have_its_own_pattern():
    form = Line(Sample, "{name}/{size}", name="[a-z ]+", size="[0-9]")
    assert [form.read(text) for text in ("a b/1", "A/1", "a/10", None)] == [Sample("a b", 1), None, None, None]


@pytest.mark.parametrize(
    ("form", "record", "text"),
    [
        (JSON, Nested(), '{"format": 1, "samples": {}, "lastAt": 0.0, "stage": "begun", "span": null}'),
        (
            Json(Nested),
            Nested({1: [Sample("a")]}, 1.5, "done", Pair("t", 2), (3, "b")),
            '{"samples": {"1": [{"name": "a", "size": 0}]}, "lastAt": 1.5, "stage": "done", "pair": ["t", 2], '
            '"span": [3, "b"]}',
        ),
        (Json(Pair), Pair("t", 2), '["t", 2]'),
        (Json(list[str]), ["a", "\udcff"], '["a", "\\udcff"]'),
    ],
)
def test_json_has_one_stored_form(form, record, text):
    assert (form.encode(record), form.decode(text), form.decode(text.encode())) == (text, record, record)


def test_json_ignores_unknown_keys_and_takes_a_whole_number_for_a_float():
    assert JSON.decode('{"format": 1, "lastAt": 2, "later": [1]}') == Nested(at=2.0)


@pytest.mark.parametrize(
    "fields",
    [
        {"format": 2},
        {"format": None},
        {"lastAt": "hush"},
        {"lastAt": True},
        {"lastAt": float("nan")},
        {"lastAt": 10**400},
        {"stage": "hush"},
        {"pair": ["hush"]},
        {"pair": ["hush", "2"]},
        {"span": [1, "hush", 2]},
        {"samples": None},
        {"samples": {"hush": []}},
        {"samples": {"1": [{"size": 1}]}},
        {"samples": {"1": [{"name": "hush", "size": True}]}},
    ],
    ids=lambda fields: str(fields)[:50],
)
def test_json_of_another_version_or_type_is_refused_and_never_quoted(fields):
    with pytest.raises(Unreadable) as raised:
        JSON.decode(json.dumps({"format": 1} | fields))
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize("form", [JSON, Json(Sample), Json(Pair)])
@pytest.mark.parametrize("text", [None, "", "{", "[]", "null", "1", b"\xff", "[" * 100_000], ids=lambda t: repr(t)[:9])
def test_what_is_no_record_counts_as_absent(form, text):
    assert form.read(text) is None


def test_any_record_comes_back_as_it_was():
    rng = random.Random(1)

    def sample(letters):
        return Sample("".join(rng.choices(letters, k=rng.randint(1, 8))), rng.randrange(10 ** rng.randint(1, 18)))

    for _ in range(500):
        word = sample('a1=.(){}\\"é')
        assert LINE.decode(LINE.encode(word)) == word
        other = sample('a \n\0\\"é\udcff')
        nested = Nested(
            {rng.randint(-9, 9): [word, other][: rng.randrange(3)] for _ in range(rng.randrange(3))},
            rng.uniform(-1e12, 1e12),
            rng.choice(["begun", "done"]),
            rng.choice([None, Pair(other.name, other.size)]),
            rng.choice([None, (other.size, other.name)]),
        )
        assert JSON.decode(JSON.encode(nested)) == nested
