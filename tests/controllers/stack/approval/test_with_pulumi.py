"""Approval, a preview of a branch, cancelling and outputs from end to end, with Pulumi."""

import os
import time
from pathlib import Path

import pytest

from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, WORKSPACE
from tests.agent.engines import test_pulumi
from tests.controllers.stack.approval.steps import ALWAYS, actions, as_json, held

pulumi = test_pulumi.pulumi
PROGRAM = Path(test_pulumi.__file__).with_name("pulumi_program.py").read_text()
PROJECT = {"Pulumi.yaml": "name: probe\nruntime: python\n", "requirements.txt": "pulumi\n", "__main__.py": PROGRAM}


@pytest.mark.long
@pytest.mark.timeout(600)
def test_a_plan_is_held_and_applied_another_is_previewed_and_a_run_is_cancelled(live, pulumi):
    env = {
        "PATH": f"{pulumi}{os.pathsep}{os.defpath}",
        "PULUMI_CONFIG_PASSPHRASE": "for-the-test",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        "PIP_NO_INDEX": "1",
    }
    literals = {name: {"type": "Literal", "literal": {"value": value}} for name, value in env.items()}
    live.commit = live.repository.commit({"main.tf": 'output "net" { value = { ports = [443] } }'})
    live.stack("base", config=None)
    live.commit, note = live.repository.commit(PROJECT | {"main.tf": None}), live.folder / "note"
    live.stack(
        annotations=ALWAYS,
        backend=f"file://{live.folder}/state",
        config={"folder": None, "path": str(note)},
        configRef={"net": {"name": "base-outputs", "key": "net"}},
        envRefs=literals,
        workspaceReclaimPolicy="Delete",
    )
    plan = held(live)
    live.gone(WORKSPACE)
    assert (list(actions(as_json(live, "plan", "app")).values()), note.exists()) == (["create"], False)
    live.cli("approve", "app", plan.id)
    assert (live.ended()["outputs"]["net"], note.read_text()) == ({"ports": [443]}, "one")

    live.repository.commit({"__main__.py": PROGRAM.replace('config.get("word", "unset")', '"other"')})
    assert 'text = "one" -> "other"' in live.cli("plan", "app", "--ref", "main", "--detailed-exitcode", code=2).stdout

    live.switch("hold", True)
    live.patch(STACK, metadata={"annotations": {names.APPROVAL: None}}, spec={"config": {"word": "two"}})
    live.until(lambda: note.read_text() == "two")
    live.annotate(names.CANCEL, "true")
    live.until(lambda: names.CANCEL in live.get(WORKSPACE)["metadata"]["annotations"])
    time.sleep(3)  # Pulumi lets the step end, and says nothing until then.
    live.switch("hold", False)
    live.condition("Cancelled")
    assert not list(live.folder.glob("state/.pulumi/locks/**/*.json"))
    assert [(run["result"], run["approver"]) for run in as_json(live, "history", "app")["runs"]] == [
        ("Cancelled", None),
        ("Succeeded", "admin"),
    ]
