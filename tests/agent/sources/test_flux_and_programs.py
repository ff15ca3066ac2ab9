"""Flux artifacts, Programs and bare projects, and going from one kind of source to another."""

import gzip
import itertools
import os
import tarfile
import time
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from ebbtide.agent.sources import flux, prepare
from ebbtide.agent.sources.spec import source_of
from ebbtide.git.credentials import Credentials, SourceError
from ebbtide.resources.program import programs
from tests.support import artifacts
from tests.support.artifacts import pack, tar

LIMIT = "FLUX_MAX_UNTAR_SIZE_BYTES"
PROGRAM = {
    "metadata": {"name": "shop"},
    "program": {
        "configuration": {"size": {"type": "Number", "default": 2}},
        "resources": {"pet": {"type": "random:RandomPet", "properties": {"prefix": "1e3", "note": "é😀\n\x85: #"}}},
        "outputs": {"name": "${pet.id}"},
        "variables": {},
    },
}


@pytest.fixture(scope="module")
def publish():
    with artifacts.server() as publish:
        yield publish


@pytest.fixture
def use(tmp_path):
    (tmp_path / "work").mkdir()
    return lambda program=PROGRAM, **spec: prepare(source_of(spec), tmp_path / "work", Credentials(), program)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("algorithm", ["sha1", "sha256", "sha384", "sha512"])
def test_an_artifact_is_unpacked_and_its_folder_is_the_project(use, publish, algorithm):
    body = pack({".": None, "./app/empty": None, f"app/{'é' * 100}": "long", "top": "1", "app/run": "x"}, mode=0o4777)
    project = use(flux=publish(body, algorithm) | {"dir": "/app/"})
    assert contents(project) == {"é" * 100: "long", "run": "x"}
    assert (project / "empty").is_dir()
    assert (project / "run").stat().st_mode & 0o7777 == 0o755


def test_a_bare_checksum_is_sha256_in_any_case(use, publish):
    artifact = publish(pack({"a": "1"}))
    assert contents(use(flux=artifact | {"digest": artifact["digest"][7:].upper()})) == {"a": "1"}


def test_the_next_artifact_replaces_the_last_but_not_state_or_what_an_engine_left(use, publish):
    project = use(flux=publish(pack({"a": "1", "old/b": "1", "hollow": None, "terraform.tfstate": "packed"})))
    (project / "terraform.tfstate").write_text("local")
    (project / "cache").write_text("left")
    use(flux=publish(pack({"a": "2", "terraform.tfstate": "packed"})))
    assert {path.name: path.read_text() for path in project.iterdir()} == {
        "a": "2",
        "terraform.tfstate": "local",
        "cache": "left",
    }


TWO = tar({"a": "1", "b": "2"})
REFUSED = {
    "parent": (pack({"a": "1", "x/../../escaped": "1"}), "leads outside"),
    "absolute": (pack({"/dev/null/escaped": "1"}), "leads outside"),
    "link": (pack({"x": ""}, type=tarfile.SYMTYPE, linkname=".."), "'x' is a link"),
    "hard link": (pack({"x": ""}, type=tarfile.LNKTYPE, linkname="../source.json"), "'x' is a link"),
    "device": (pack({"x": ""}, type=tarfile.CHRTYPE), "'x' is a device"),
    "pipe": (pack({"x": ""}, type=tarfile.FIFOTYPE), "special file"),
    "deep": (pack({"d/" * 101 + "x": "1"}), "100 folders deep"),
    "download": (os.urandom(70_000), f"larger than 65,536 bytes; raise {LIMIT}"),
    "size": (pack({"a": "0" * 40_000, "b": "0" * 40_000}), f"unpacks to more than 65,536 bytes; raise {LIMIT}"),
    "entries": (pack({str(number): "" for number in range(65)}), "more than 64 entries"),
    "header": (pack({"a": "1", "b": "1"}, pax_headers={"comment": "0" * 10**6}), "header is too large"),
    "not gzip": (TWO, "not a sound tar.gz"),
    "not tar": (gzip.compress(b"<html>"), "not a sound tar.gz"),
    "empty": (b"", "not a sound tar.gz"),
    "cut short": (gzip.compress(TWO)[:60], "not a sound tar.gz"),
    "damaged": (gzip.compress(TWO[:1024] + b"X" + TWO[1025:]), "header is damaged"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_artifact_is_refused_before_anything_is_written(use, publish, tmp_path, monkeypatch, case):
    monkeypatch.setenv(LIMIT, "64Ki")
    use(flux=publish(pack({"good": "1"})))
    before, (body, message) = contents(tmp_path), REFUSED[case]
    with pytest.raises(SourceError, match=message):
        use(flux=publish(body))
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"digest": "sha256:" + "0" * 64}, "digest is sha256:[0-9a-f]{64}, not sha256:0000"),
        ({"digest": "blake3:" + "0" * 64}, "cannot check a blake3 digest; set Flux's"),
        ({"digest": "sha256:abc"}, "must have 64 hexadecimal digits"),
        ({"dir": "gone"}, "the artifact has no folder gone"),
        ({"url": "file:///dev/null"}, "must be http"),
        ({"url": "http://me:hunter2@127.0.0.1/a"}, "with no credentials$"),
        ({"url": "URL?signature=hunter2"}, r"tar\.gz: the server answered 404$"),
    ],
)
def test_a_wrong_field_is_named(use, publish, change, message):
    artifact = publish(pack({"a": "1"}))
    with pytest.raises(SourceError, match=message):
        use(flux=artifact | {key: value.replace("URL", artifact["url"]) for key, value in change.items()})


def test_the_default_limit_is_100_mib_and_a_variable_moves_it(use, publish, monkeypatch):
    (entry := tarfile.TarInfo("big")).size = 100 * 2**20 + 1
    with pytest.raises(SourceError, match="more than 104,857,600 bytes"):
        use(flux=publish(gzip.compress(entry.tobuf())))
    for value, message in [
        ("-1", "not a sound"),
        ("200Mi", "not a sound"),
        ("0", "a size"),
        ("lots", "not a quantity"),
    ]:
        monkeypatch.setenv(LIMIT, value)
        with pytest.raises(SourceError, match=message):
            use(flux=publish(gzip.compress(entry.tobuf())))


@pytest.mark.parametrize(("pause", "message"), [(0.01, "took more than"), (1, "timed out")])
def test_a_server_that_trickles_or_falls_silent_is_given_up(use, publish, monkeypatch, pause, message):
    def trickle(handler):
        with suppress(OSError):
            handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            while handler.wfile.write(b"x"):
                time.sleep(pause)

    monkeypatch.setattr(flux, "TIMEOUT", 1)
    with pytest.raises(SourceError, match=message):
        use(flux=publish(trickle))


def test_nothing_is_written_through_a_link_that_an_engine_left(use, publish, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    project = use(flux=publish(pack({"a": "1"})))
    (project / "folder").symlink_to(outside)
    (project / "file").symlink_to(outside / "file")
    with pytest.raises(SourceError, match="behind a link"):
        use(flux=publish(pack({"file": "1", "folder/file": "1"})))
    assert contents(outside) == {}


@pytest.mark.parametrize("files", [{"x": "file", "x/y": "1"}, {"x/" + "y" * 300: "1"}])
def test_an_entry_that_cannot_be_written_is_named_and_the_next_artifact_is_clean(use, publish, files):
    with pytest.raises(SourceError, match="cannot unpack 'x/y"):
        use(flux=publish(pack(files)))
    assert [path.name for path in use(flux=publish(pack({"a": "1"}))).iterdir()] == ["a"]


def test_a_program_becomes_a_yaml_project_of_its_name_in_which_text_stays_text(use):
    ((name, text),) = contents(use(flux=programs.as_source(PROGRAM))).items()
    sections = {key: value for key, value in PROGRAM["program"].items() if value}
    assert (name, yaml.safe_load(text)) == ("Pulumi.yaml", {"name": "shop", "runtime": "yaml", **sections})
    assert '"1e3"' in text


@pytest.mark.parametrize(("found", "message"), [(None, "does not exist"), (PROGRAM | {"program": {}}, "has changed")])
def test_only_the_program_that_was_asked_for_runs(use, found, message):
    with pytest.raises(SourceError, match=f"the Program shop {message}"):
        use(found, flux=programs.as_source(PROGRAM))


def test_project_info_gives_a_project_with_no_program(use):
    info = {"name": "no: 1", "runtime": "nodejs"}
    assert yaml.safe_load((use(projectInfo=info) / "Pulumi.yaml").read_text()) == info


def test_a_source_of_another_kind_leaves_nothing_of_the_last_but_state(use, publish, origin, tmp_path):
    origin.commit({"git/main.tf": "1"})
    for folder in ("image/app", "work/fetched"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "local.tf").write_text("1")
    specs = [
        {"git": {"url": origin.url}},
        {"flux": publish(pack({"flux/main.tf": "1", "hollow": None}))},
        {"flux": programs.as_source(PROGRAM)},
        {"projectInfo": {"name": "shop", "runtime": "go"}},
        {"local": {"dir": str(tmp_path / "image/app")}},
        {"local": {"dir": str(tmp_path / "work/fetched")}},
    ]
    (root := tmp_path / "work/source").mkdir()
    (root / "terraform.tfstate").write_text("state")
    image = {path.name for path in Path("/").iterdir()}
    tops = [{".git", "git"}, {"flux", "hollow"}, {"Pulumi.yaml"}, {"Pulumi.yaml"}, image, set()]
    for first, second in itertools.permutations(range(len(specs)), 2):
        use(**specs[first])
        use(**specs[second])
        assert {path.name for path in root.iterdir()} == tops[second] | {"terraform.tfstate"}, (first, second)
    assert (root / "terraform.tfstate").read_text() == "state"
