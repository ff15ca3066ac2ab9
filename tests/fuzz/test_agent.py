"""What the agent reads: env files, config paths, archives, and the output of engines."""

import gzip
import io
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.agent.engines import tofu
from ebbtide.agent.engines.pulumi import output
from ebbtide.agent.engines.tofu import values
from ebbtide.agent.run import env_file
from ebbtide.agent.run.commands import CommandFailed
from ebbtide.agent.run.config import Value
from ebbtide.agent.run.failure import RunFailed
from ebbtide.agent.sources import archive
from ebbtide.git.credentials import SourceError
from ebbtide.pods.environment import expand
from ebbtide.resources.update import runs
from tests.fuzz.mutation import ODD_TEXT, accepted, edited
from tests.support.artifacts import pack, tar

FILES = {"main.tf": "a", "modules/" + "m" * 120: "b" * 600, "empty": None}
PACKED, WHOLE = pack(FILES), {name: text.encode() for name, text in FILES.items() if text}
PREVIEW = "Previewing update (dev):\nResources:\n    + 2 to create\n    3 unchanged\n"
LOCKED = "\nError: Error acquiring the state lock\n\nLock Info:\n  ID:        4f2a\nerror: no stack named dev\n"


def words(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=4).map("".join)


assigned = (
    words("a", " ", "#", "$A", '"', "\\", "\n", "é").map("'{}'".format)
    | words("-", " ", "#", "$A", "${B}", "'", '\\"', "\\\\", "\\$A", "\n").map('"{}"'.format)
    | words("-", "=", "/#", "$A", "${B}", "\\$A")
)
lines = st.tuples(st.sampled_from(["A=", "B=", "export A=", "  B="]), assigned, st.sampled_from(["", " # note", "\n"]))


@pytest.fixture(scope="module")
def read_env(tmp_path_factory):
    path = tmp_path_factory.mktemp("env") / "file"

    def read(data):
        path.write_bytes(data)
        return env_file.variables({"PULUMI_ENV": str(path)})

    return read


@given(st.lists(lines.map("".join), max_size=3).map("\n".join))
def test_an_env_file_means_what_it_does_to_a_shell(read_env, text):
    script = f'{text}\nprintf "%s\\0%s" "$A" "$B"'
    theirs = subprocess.run(["/bin/sh", "-c", script], env={}, capture_output=True, check=True).stdout.decode()
    found = read_env(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert [found.get("A", ""), found.get("B", "")] == theirs.split("\0")


@given(edited([b"export A='b'\nC=\"$A\\n\" # d\nE: f\n"], [*ODD_TEXT, b"\xff\xfe", b"\xc3"]))
def test_an_env_file_is_refused_or_can_be_given_to_a_process(read_env, data):
    for name, value in (accepted(read_env, data) or {}).items():
        assert name
        assert "=" not in name
        assert "\0" not in name + value


@given(words("$", "$$", "(", ")", "A", "$(A)"))
def test_text_with_its_dollars_doubled_expands_to_itself(text):
    assert expand(text.replace("$", "$$"), {"A": "b"}) == text


@given(st.lists(st.just(0) | words("a", ".", "[", "]", '"', "0").filter(bool), max_size=4))
def test_a_config_path_leads_to_its_value(steps):
    key = "top" + "".join("[0]" if step == 0 else '["{}"]'.format(step.replace('"', '\\"')) for step in steps)
    found = values.nested({key: Value(7, False, path=True)})["top"]
    for step in steps:
        found = found[step]
    assert found == 7


@given(st.lists(edited(["a.b[0]", 'a["b"].c', "a[1]"]), max_size=3, unique=True))
def test_config_paths_are_refused_or_the_last_one_is_set(keys):
    config = {key: Value(f"value {number}", False, path=True) for number, key in enumerate(keys)}
    if variables := accepted(values.nested, config, refusal=RunFailed):
        assert f"value {len(keys) - 1}" in repr(variables)


def unpacked(packed):
    with tempfile.TemporaryDirectory() as folder:
        (root := Path(folder, "root")).mkdir()
        archive.check(file := io.BytesIO(packed), 2**20)
        try:
            archive.unpack(file, 2**20, root, [])
        finally:
            assert list(Path(folder).iterdir()) == [root]
        return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


@given(st.dictionaries(words("a", "/", ".", "..", "é", "x" * 150), st.none() | st.just("text"), max_size=3))
def test_any_names_in_an_archive_are_refused_or_stay_inside_its_folder(files):
    assert set((accepted(unpacked, pack(files), refusal=SourceError) or {}).values()) <= {b"text"}


@given(edited([tar(FILES).rstrip(b"\0")], [*ODD_TEXT, b"\xff" * 8]).map(lambda data: gzip.compress(data + bytes(2048))))
def test_a_damaged_archive_is_refused_or_gives_its_first_file(packed):
    if files := accepted(unpacked, packed, refusal=SourceError):
        assert "main.tf" in files


@given(st.sampled_from(range(len(PACKED))))
def test_an_archive_that_is_cut_short_is_refused_or_lacks_no_file(length):
    assert accepted(unpacked, PACKED[:length], refusal=SourceError) in (None, WHOLE)


@given(st.lists(st.sampled_from(ODD_TEXT) | st.sampled_from(PREVIEW.splitlines()), max_size=4), st.booleans())
def test_nothing_that_a_program_prints_changes_pulumis_summary(printed, changes):
    indented = "".join(f"    {line}\n" for text in printed for line in text.split("\n"))
    preview = f"Diagnostics:\n{indented}Resources:\n{'    + 2 to create' if changes else '    3 unchanged'}\n"
    assert output.has_changes(preview) == changes
    assert output.summary(preview) == f"Resources: {'+ 2 to create' if changes else '3 unchanged'}."


@given(edited([LOCKED]), st.sampled_from([output.classified, tofu._classified]))
def test_any_failure_of_an_engine_keeps_its_own_words(printed, classify):
    failure = classify(error := CommandFailed("engine", 1, printed))
    assert str(error) in str(failure)
    assert failure.reason != runs.STATE_LOCKED or "lock" in printed
