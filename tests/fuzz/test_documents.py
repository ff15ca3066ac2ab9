"""JSON and YAML."""

import json

import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from ebbtide.common.documents import parse_json, read_text
from ebbtide.common.nesting import pruned
from tests.fuzz.mutation import ODD_TEXT, accepted, edited, is_json, json_values, mutated

YAML = ["a: &x {b: [1, 2.5]}\nc: {<<: *x, d: 'e'}\n---\n- f: 2026-01-01\n- g: |\n    h\n", "a: 1\n2: b\n"]
YAML_PIECES = [
    *ODD_TEXT,
    *(f"!!{tag} " for tag in ("binary", "set", "omap", "pairs", "int", "float", "bool", "timestamp", "map", "str")),
    *["*x", "&x ", "? ", "<<: ", ".inf", ".nan", "0x", "0b_", ":30", "- ", "\n---\n", "~"],
]
JSON = ['{"a": [1, 2.5e3, "\\u00e9"]}\n{"b": null}\n', '[{"a": true}, {"b": {}}]']
WRITERS = [
    lambda values: "\n".join(map(json.dumps, values)),
    lambda values: json.dumps(values, indent=1, ensure_ascii=False),
    yaml.safe_dump,
    yaml.safe_dump_all,
]


def values_in(text):
    return [value for _, value in read_text(text, "file")]


@given(json_values.map(lambda value: [{"n": value}, {"n": 2}]), st.sampled_from(WRITERS))
def test_values_come_back_from_each_form_of_file(values, write):
    assert values_in(write(values).replace("\n", "\r\n")) == values


@given(edited(YAML, YAML_PIECES) | edited(JSON))
@example("a: [!!set {}, .nan]")
def test_a_file_is_refused_or_gives_only_what_json_can_hold(text):
    assert is_json(accepted(values_in, text))


@given(edited([b'{"a": [1, 2.5e3, "\\u00e9"]}'], [*ODD_TEXT, b"\xff", b"\xed\xa0\x80", "Infinity", "99"]))
def test_a_body_is_refused_or_is_what_the_standard_parser_reads(body):
    if (value := accepted(parse_json, body)) is not None:
        assert value == json.loads(body)
        assert is_json(value)


def emptied(value, levels):
    if isinstance(value, dict):
        return {key: emptied(each, levels - 1) for key, each in value.items() if levels}
    return [emptied(each, levels - 1) for each in value if levels] if isinstance(value, list) else value


@given(mutated([{"a": ['"]', {"b\\": [["{"], 1]}], "c": {"d": {}}}]), st.integers(0, 4))
def test_pruning_text_is_pruning_its_value(value, levels):
    assert json.loads(pruned(json.dumps(value).encode(), levels)) == emptied(value, levels)
