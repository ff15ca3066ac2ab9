"""The order of the Pulumi engine's commands. A recording script stands in for `pulumi`, so Pulumi is not tested."""

import os
from pathlib import Path

import pytest

from ebbtide.resources import names
from ebbtide.resources.update import runs
from tests.agent.bench import Bench, pending

SAME, CHANGED = "Resources:\n    3 unchanged\n", "Resources:\n    ~ 1 to update\n    2 unchanged\n"
NOISE = ("--non-interactive", "--stack=dev", "--color=never", "--yes", "--skip-preview")
SETUP = ["version", "stack select --create", "stack export", "install"]


class Recorder(Bench):
    def __init__(self, world):
        self.record = world.folder / "record"
        self.record.mkdir()
        (self.record / "pulumi").symlink_to(Path(__file__).with_name("recording_pulumi.sh"))
        world.secret("db", json='{"password": "hush-hush"}')
        super().__init__(
            world,
            PATH=f"{self.record}{os.pathsep}{os.defpath}",
            RECORD=str(self.record),
            PULUMI_BACKEND_URL="s3://bucket",
            DB={"secretKeyRef": {"name": "db", "key": "json"}},
        )
        (self.project / "Pulumi.yaml").write_text("name: probe\nruntime: yaml\n")
        self.prints(version="v3.202.0\n", stack='{"deployment": null}\n', preview=SAME, refresh=SAME, up=SAME)

    def prints(self, **answers):
        for command, text in answers.items():
            (self.record / f"{command}.prints").write_text(text)

    def calls(self):
        """Those since it was last asked, without the flags that all have."""
        lines = (self.record / "calls").read_text().splitlines()
        (self.record / "calls").unlink()
        return [" ".join(word for word in line.split() if word not in NOISE) for line in lines]


@pytest.fixture
def bench(bare):
    return Recorder(bare)


def test_the_stack_is_set_up_before_the_operation_and_its_settings_file_is_restored(bench):
    (settings := bench.project / "Pulumi.dev.yaml").write_text("config: {}\n")
    bench.workspace["pulumiLogLevel"] = 3
    bench.stack |= {"secretsProvider": "awskms://alias/a", "environment": ["-a/b"]}
    bench.stack["config"] = [{"key": "db", "valueFrom": {"env": "DB", "json": True}}]
    assert bench.run().fields["projectInfo"] == {"name": "probe", "runtime": "yaml"}
    assert bench.calls() == [
        "version",
        "stack select --create --secrets-provider=awskms://alias/a",
        "stack export",
        "install",
        "config set --plaintext -- db",
        "config env add -- -a/b",
        "up --logtostderr --verbose=3",
        "stack output --json",
        "stack output --json --show-secrets",
        "stack export",
    ]
    assert (bench.record / "stdin").read_text() == '{"password": "hush-hush"}\n'
    assert "PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER=true" in (bench.record / "env").read_text()
    assert settings.read_text() == "config: {}\n"


@pytest.mark.parametrize(
    ("type_", "options", "dry"),
    [
        ("up", {"expectNoChanges": True}, "preview"),
        ("refresh", {"expectNoChanges": True}, "refresh --preview-only"),
        ("up", {"annotations": {names.EXPECTS_NO_REFRESH_CHANGES: "true"}, "refresh": True}, "refresh --preview-only"),
    ],
)
def test_a_dry_run_stops_unexpected_changes(bench, type_, options, dry):
    bench.run(type_, **options)
    calls = bench.calls()
    assert (calls[4], calls[5].split()[0]) == (dry, type_)
    bench.prints(**{dry.split()[0]: CHANGED})
    assert "1 to update" in bench.run(type_, runs.UNEXPECTED_CHANGES, **options).message
    assert bench.calls() == [*SETUP, dry, "stack export"]


def test_a_preview_with_refresh_also_reports_drift_that_the_program_would_leave(bench):
    assert pending(bench.run("preview", refresh=True)) == (False, "NoChanges", "Resources: 3 unchanged.")
    assert bench.calls() == [*SETUP, "preview --refresh", "refresh --preview-only"]
    bench.prints(refresh=CHANGED)
    assert pending(bench.run("preview", refresh=True))[:2] == (True, "Changes")
    assert pending(bench.run("preview"))[:2] == (False, "NoChanges")
    bench.prints(preview=CHANGED)
    assert pending(bench.run("preview")) == (True, "Changes", "Resources: ~ 1 to update, 2 unchanged.")
    bench.prints(preview="")
    assert "no summary" in bench.run("preview", runs.FAILED).message


def test_a_bare_project_is_destroyed_with_no_install_and_no_new_stack_and_is_never_brought_up(bench):
    bench.workspace = {"projectInfo": {"name": "probe", "runtime": "nodejs"}}
    assert "spec.type" in bench.run("up", runs.SPEC_INVALID).message
    assert "spec.runProgram" in bench.run("destroy", runs.SPEC_INVALID, runProgram=True).message
    bench.run("destroy", remove=True)
    assert bench.calls() == ["version", "stack select", "stack export", "destroy --remove"]


def test_an_old_release_is_refused_before_anything_else_runs(bench):
    bench.prints(version="v3.159.0\n")
    assert "runProgram needs Pulumi 3.160" in bench.run("destroy", runs.VERSION_TOO_LOW, runProgram=True).message
    assert bench.calls() == ["version"]


def test_a_lock_is_reported_and_not_broken(bench):
    (bench.record / "up.fails").write_text("error: the stack is currently locked by 1 lock(s).\n")
    bench.configure(word="one")
    bench.stack["create"] = False
    bench.run(reason=runs.STATE_LOCKED)
    setup = ["version", "stack select", "stack export", "install", "config set-all --plaintext=word=one"]
    assert bench.calls() == [*setup, "up", "stack export"]
    assert not (bench.project / "Pulumi.dev.yaml").exists()
