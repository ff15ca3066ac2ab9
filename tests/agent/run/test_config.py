"""Config values, the file that PULUMI_ENV names, and the undoing of an engine's edits."""

import subprocess
import sys

import pytest

from ebbtide.agent.engines.tofu.values import nested
from ebbtide.agent.run import config, env_file, undo
from ebbtide.agent.run.config import Value
from ebbtide.agent.run.failure import RunFailed
from ebbtide.agent.run.spec import ConfigItem
from ebbtide.agent.run.text_file import MAX_BYTES
from ebbtide.common.errors import BadInput


@pytest.fixture
def read(tmp_path, log):
    def value(data, secret=False, **source):
        (tmp_path / "file").write_bytes(data)
        item = {"key": "db", "secret": secret, "valueFrom": {"path": "file"} | source}
        return config.resolve([ConfigItem.of(item)], {"JSON": "\ufeff[1]"}, tmp_path, log)["db"].value

    return value


@pytest.fixture
def variables(tmp_path):
    def of(text):
        (tmp_path / ".env").write_bytes(text.encode())
        return env_file.variables({"PULUMI_ENV": str(tmp_path / ".env"), "HOME": "/home/a"})

    return of


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_gives_the_same_value_however_it_was_saved(read, encoding, newline):
    data = f'["é",{newline}1]{newline}'.encode(encoding)
    assert (read(data), read(data, json=True)) == ('["é",\n1]\n', ["é", 1])


def test_json_comes_from_a_variable_too(read):
    assert read(b"", path="", env="JSON", json=True) == [1]


@pytest.mark.parametrize(
    ("data", "source", "problem"),
    [
        (b'{\n"a": hush}', {"json": True}, "not valid JSON, at line 2"),
        (b'["hush", NaN]', {"json": True}, "out of range"),
        (b"[" * 200_000, {"json": True}, "too deeply"),
        (b"hush\xff", {}, "not UTF-8"),
        (b"hush" * MAX_BYTES, {}, "larger than"),
        (b"", {"path": "other"}, "there is no file"),
        (b"", {"path": "", "env": "UNSET"}, "UNSET is not set"),
        (b"", {"env": "JSON"}, "exactly one"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_value_is_named_by_its_key_and_never_shown(read, data, source, problem):
    with pytest.raises(BadInput, match=f"^the config key db: .*{problem}") as error:
        read(data, **source)
    assert "hush" not in str(error.value)


def test_each_text_in_a_structured_secret_is_hidden(read, log):
    read(b'{"users": [{"password": "hush-hush"}]}', secret=True, json=True)
    assert log.redact("password = hush-hush") == "password = [secret]"


def paths(**values):
    return {key: Value(value, False, path=True) for key, value in values.items()}


def test_paths_build_opentofu_variables():
    given = paths(**{"a.b[0].c": 1, "a.b[1]": 2, '["d.e"]["f\\"g"]': 3}) | {"a": Value({"z": 0}, False)}
    assert nested(given) == {"a": {"z": 0, "b": [{"c": 1}, 2]}, "d.e": {'f"g': 3}}


@pytest.mark.parametrize("key", ["b[999999999]", "b..c", "b[x]", "[0]", "a.b", "", "b" + ".c" * 100])
def test_a_path_that_leads_nowhere_is_named(key):
    with pytest.raises(RunFailed, match="is not a path"):
        nested({"a": Value("text", False)} | paths(**{key: 1}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\ufeffA=1\r\n\r\n# note\r\n export B = two words # note\r\nC=", {"A": "1", "B": "two words", "C": ""}),
        ("A=a#b==\nB: c\nA2=it's\nC= # note", {"A": "a#b==", "B": "c", "A2": "it's", "C": ""}),
        ("A='$HOME\n\\n' # note\n", {"A": "$HOME\n\\n"}),
        ('A="x\\ny \\"z\\" \\$HOME #"', {"A": 'x\ny "z" $HOME #'}),
        ('A=$HOME/b\nB="${A}c$UNSET"\nC=pa$$word\\n', {"A": "/home/a/b", "B": "/home/a/bc", "C": "pa$$word\\n"}),
    ],
)
def test_the_env_file_has_the_usual_syntax(variables, text, expected):
    assert variables(text) == expected


@pytest.mark.parametrize("line", ["hush", "A='hush", 'A="hush" more', "A=hush\0"])
def test_a_bad_line_is_named_by_its_number_alone(variables, line):
    with pytest.raises(BadInput, match=r"^line 2 of \S+, which PULUMI_ENV names, is not NAME=VALUE$"):
        variables(f"OK=1\n{line}\n")


def test_variables_cannot_expand_without_bound(variables):
    with pytest.raises(BadInput, match="expand to more than"):
        variables("A=x\n" + "A=$A$A\n" * 60)


def test_no_env_file_means_no_variables(tmp_path):
    assert env_file.variables({"PULUMI_ENV": str(tmp_path / "absent")}) == env_file.variables({}) == {}


def test_the_edits_of_a_run_that_was_killed_are_undone_by_the_next(tmp_path):
    (theirs := tmp_path / "theirs").write_text("as shipped")
    killed = """
import os, pathlib
from ebbtide.agent.run import undo
here = pathlib.Path.cwd()
with undo.preserving(files := [here / "theirs", here / "made"], here):
    for file in files:
        file.write_text("edited")
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", killed], cwd=tmp_path, check=True)
    assert theirs.read_text() == "edited"
    undo.restore(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("theirs", "as shipped")]
