"""Real Pulumi, with a Python program and a file backend."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from ebbtide.agent.engines.pulumi import output
from ebbtide.dev import tools
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import annotation
from ebbtide.resources import names
from ebbtide.resources.update import runs
from tests.agent.bench import STATE, Bench, accepting

RELEASE = "3.125.0"


@pytest.fixture(scope="module")
def pulumi():
    """The package brings the CLI and its host for Python, but not the library that a program imports."""
    programs = tools.fetch([f"pulumi-sdk-python =={RELEASE}", "python 3.11.*", "pip"])
    subprocess.run(["uv", "pip", "install", "-q", f"--python={programs}/python", f"pulumi=={RELEASE}"], check=True)
    return programs


@pytest.fixture
def bench(bare, pulumi):
    bench = Bench(
        bare,
        PATH=f"{pulumi}{os.pathsep}{os.defpath}",
        PULUMI_HOME=str(bare.folder / "home"),
        PULUMI_BACKEND_URL=f"file://{bare.folder}/state",
        PULUMI_CONFIG_PASSPHRASE="for-the-test",
        PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION="true",
        PIP_NO_INDEX="1",
    )
    (bench.project / "Pulumi.yaml").write_text("name: probe\nruntime: python\n")
    (bench.project / "requirements.txt").write_text("pulumi\n")
    shutil.copy(Path(__file__).with_name("pulumi_program.py"), bench.project / "__main__.py")
    return bench


def test_a_stack_is_made_checked_for_drift_and_destroyed_without_its_source(bench):
    note = bench.world.folder / "note"
    bench.configure(path=str(note), word="-one= two")
    bench.stack["config"] += [
        {"key": "net.ports[0]", "path": True, "value": "443"},
        {"key": "token", "value": "hush-hush", "secret": True},
    ]
    made = bench.run(message="--first", parallel=2, continueOnError=True)
    assert (made.message, note.read_text()) == ("Resources: + 2 created.", "-one= two")
    assert bench.outputs() == {"net": {"ports": [443]}, "nested": {"token": "hush-hush"}}
    assert annotation(bench.world.get(SECRET, made.fields["outputs"]), names.SECRET_OUTPUTS) == '["nested"]'
    assert "hush-hush" not in bench.log()
    assert not (bench.project / "Pulumi.dev.yaml").exists()

    note.write_text("edited by hand")
    bench.stack["config"] = []
    checked = {names.EXPECTS_NO_REFRESH_CHANGES: "true"}
    assert "1 to update" in bench.run(reason=runs.UNEXPECTED_CHANGES, annotations=checked).message
    assert note.read_text() == "edited by hand"
    assert [each.rpartition(" ")[2] for each in output.changed(bench.log())] == ["(update)"]

    bench.workspace = {"projectInfo": made.fields["projectInfo"]}
    lock = bench.world.folder / "state/.pulumi/locks/organization/probe/dev/killed.json"
    lock.parent.mkdir(parents=True, exist_ok=True)
    lock.write_text("{}")
    bench.run("destroy", runs.STATE_LOCKED)
    lock.unlink()
    bench.run("destroy", remove=True)
    assert not note.exists()
    assert "no such stack" in bench.run("destroy", runs.FAILED).message


@pytest.mark.long
def test_state_on_the_pods_disk_is_copied_and_a_lost_or_older_one_is_refused(bench):
    folder = bench.world.folder
    bench.configure(path=str(folder / "note"))
    bench.run()
    backup = bench.world.get(SECRET, STATE)["data"]
    shutil.rmtree(folder / "state")
    bench.configure(path=str(folder / "note"), word="two")
    assert "~ 1 updated" in bench.run().message

    for data, reason in ((backup, runs.STATE_MISMATCH), (None, runs.STATE_LOST)):
        shutil.rmtree(folder / "state")
        bench.world.patch(SECRET, STATE, data=data)
        bench.run(reason=reason)
    assert (folder / "note").read_text() == "two"


@pytest.mark.long
def test_a_program_that_would_delete_everything_waits_for_a_person(bench):
    bench.configure(path=str(note := bench.world.folder / "note"), second=str(note.with_name("second")))
    bench.run()
    bench.configure(path=str(note))
    assert "- 1 deleted" in bench.run().message
    bench.configure()
    refusal = bench.run(reason=runs.DELETES_EVERYTHING)
    assert note.exists()
    bench.run(annotations=accepting(refusal))
    assert not note.exists()


@pytest.mark.parametrize("victim", ["engine", "provider"])
@pytest.mark.long
def test_a_create_that_was_cut_short_is_not_repeated_and_its_lock_is_released(bench, victim):
    (bench.world.folder / "die").write_text(victim)
    bench.configure(path=str(note := bench.world.folder / "note"))
    bench.run(reason=runs.FAILED)
    note.unlink()
    refusal = bench.run(reason=runs.RESOURCES_UNTRACKED)
    assert "dynamic:Resource::note was being made" in refusal.message
    assert not note.exists()
    bench.run(annotations=accepting(refusal))
    assert ("Releasing the lock" in bench.log()) == (victim == "engine")
    assert "2 unchanged" in bench.run().message


@pytest.mark.long
def test_an_approved_preview_is_applied_only_while_a_new_one_is_the_same(bench):
    note, outside = bench.world.folder / "note", bench.world.folder / "outside"
    program = (bench.project / "__main__.py").read_text()
    (bench.project / "__main__.py").write_text(program.replace('"unset"', f"Path('{outside}').read_text()"))
    bench.configure(path=str(note))
    outside.write_text("seen")
    approved, shown = bench.plan()
    ((action, attributes),) = [(each.action, [one.after for one in each.attributes]) for each in shown.changes]
    assert (action, attributes, note.exists()) == ("create", [f'"{note}"', '"seen"'], False)
    outside.write_text("unseen")
    assert "::note" in bench.run(reason=runs.PLAN_OUTDATED, annotations=approved).message
    outside.write_text("seen")
    shutil.rmtree(bench.world.folder / "state")  # As in a new pod.
    bench.run(annotations=approved)
    assert note.read_text() == "seen"

    approved, shown = bench.plan("destroy")
    assert (shown.summary, note.exists()) == ("Plan: 1 to delete.", True)
    shutil.rmtree(bench.world.folder / "state")
    bench.run("destroy", annotations=approved)
    assert not note.exists()
