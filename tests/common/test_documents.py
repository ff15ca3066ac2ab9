"""Files of JSON, JSON Lines and YAML."""

import re

import pytest

from ebbtide.common.documents import MAX_FILE_BYTES, read_file
from ebbtide.common.errors import BadInput, TooLarge

FORMS = {
    "JSON Lines with empty rows": ('\n{"n": 1}\n\n  \n{"n": 2}\n\n', [2, 5]),
    "indented JSON": ('{\n  "n": 1\n}\n{\n  "n": 2\n}', [1, 4]),
    "a JSON array": ('[\n  {"n": 1} ,\n\n  {"n": 2}\n]\n', [2, 4]),
    "YAML documents, some empty": ("# note\n---\nn: 1\n---\n---\nn: 2\n---\n", [3, 6]),
    "a YAML list": ("- n: 1\n-\n- {n: 2}\n", [1, 3]),
}
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(9))
BAD = {
    "cut-off JSON": ('{"n": 1}\n\n{"n": \n', ":3: malformed JSON"),
    "text between JSON": ('{"n": 1}\noops\n', ":2: malformed JSON"),
    "NaN": ('{"n": 1}\n{"n": NaN}\n', ":2: "),
    "deep JSON": ('{"n": 1}\n' + "[" * 200_000, ":2: nested"),
    "bad YAML": ("n: 1\n---\nn: a: b\n", ":3: malformed YAML"),
    "a tab": ("n:\n\tm: 1", ":2: malformed YAML: found character that cannot start any token; is there a tab"),
    "infinity": ("n: .inf", ":1: malformed YAML: this number"),
    "bytes": ("n: !!binary YQ==", ":1: malformed YAML: JSON has nothing like !!binary"),
    "a Python tag": ("n: !!python/object/apply:os.getpid []", ":1: malformed YAML"),
    "a value unlike its tag": ("n: 1\n---\nn: !!bool perhaps", ":3: malformed YAML"),
    "a control character": ("n: \0", ": malformed YAML"),
    "deep YAML": ("n: 1\nm: " + "[" * 101 + "]" * 101, ":2: nested"),
    "YAML deeper than the stack": ("n: 1\nm: " + "[" * 200_000, ":2: "),
    "multiplying aliases": (LAUGHS, ":6: aliases"),
    "a circular alias": ("n: &n [*n]", ":1: aliases"),
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "events"


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")], ids=["LF", "CRLF and BOM"])
@pytest.mark.parametrize(("text", "lines"), FORMS.values(), ids=FORMS)
def test_each_value_comes_with_its_file_and_line(file, text, lines, newline, encoding):
    file.write_text(text, encoding, newline=newline)
    assert list(read_file(file)) == [(f"{file}:{lines[0]}", {"n": 1}), (f"{file}:{lines[1]}", {"n": 2})]


@pytest.mark.parametrize(
    ("text", "values"),
    [("", []), ("[]", []), ("a: &a [1]\nb: *a", [{"a": [1], "b": [1]}]), ("t: 2026-01-01", [{"t": "2026-01-01"}])],
)
def test_yaml_gives_what_the_same_json_would(file, text, values):
    file.write_text(text)
    assert [value for _, value in read_file(file)] == values


@pytest.mark.parametrize(("text", "message"), BAD.values(), ids=BAD)
def test_bad_text_is_refused_with_its_place(file, text, message):
    file.write_text(text)
    with pytest.raises(BadInput, match=f"^{re.escape(f'{file}{message}')}"):
        list(read_file(file))


def test_a_file_that_is_missing_or_not_utf8_or_too_large_says_so(file):
    with pytest.raises(BadInput, match="events: No such file"):
        list(read_file(file))
    file.write_text("n: 1", "utf-16")
    with pytest.raises(BadInput, match="events: not UTF-8"):
        list(read_file(file))
    with file.open("wb") as sparse:
        sparse.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(TooLarge, match="events: larger than"):
        list(read_file(file))
