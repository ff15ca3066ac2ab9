"""Workspaces and Updates with no Stack."""

import json
import shutil
import uuid

import pytest

from ebbtide.kube.kinds import POD, SECRET
from ebbtide.kube.objects import secret_data
from ebbtide.resources import names
from ebbtide.resources.kinds import UPDATE, WORKSPACE
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView

PROGRAM = """
name: probe
runtime: yaml
config:
  word: {type: string}
  hidden: {type: string, secret: true}
  ports: {type: array, items: {type: integer}}
outputs:
  word: ${word}
  hidden: ${hidden}
  ports: ${ports}
"""


def run(world, type_, outcome=runs.SUCCEEDED, annotations=None, **spec):
    name = f"run-{uuid.uuid4().hex[:8]}"
    spec |= {"workspaceName": "app", "stackName": "dev", "type": type_}
    world.create(UPDATE, name, {"annotations": annotations or {}}, spec=spec)
    world.condition("Complete", name=name, kind=UPDATE)
    update = UpdateView(world.get(UPDATE, name))
    assert update.outcome == outcome, update.message
    return update


def outputs(world, update):
    return {key: json.loads(text) for key, text in secret_data(world.get(SECRET, update.outputs_secret)).items()}


def test_a_preview_reports_its_changes_and_an_up_keeps_to_its_target(live):
    stack = {"name": "dev", "config": [{"key": "folder", "value": str(live.folder)}]}
    live.create(WORKSPACE, "app", spec={"git": {"url": live.repository.url, "ref": live.commit}, "stacks": [stack]})
    found = run(live, "preview").condition(runs.CHANGES_PENDING)
    assert (found.status, found.reason) == (True, "Changes")
    assert found.message.startswith(
        "Plan: 2 to add, 0 to change, 0 to destroy. To change: terraform_data.each_run (create)"
    )
    assert "1 added" in run(live, "up", target=["terraform_data.lasting"]).message
    assert live.runs() == []


@pytest.mark.skipif(not shutil.which("pulumi"), reason="the Pulumi CLI is not on the PATH")
def test_pulumi_takes_the_fields_of_a_workspace_and_its_updates(live):
    config = [
        {"key": "word", "value": "one"},
        {"key": "hidden", "value": "hush-hush", "secret": True},
        {"key": "ports", "value": [80]},
        {"key": "ports[1]", "value": "443", "path": True},
        {"key": "other:a.b", "value": {"c": True}},
    ]
    env = {"PULUMI_BACKEND_URL": f"file://{live.folder}", "PULUMI_CONFIG_PASSPHRASE": "for-the-test"}
    spec = {
        "git": {"url": live.repository.url, "ref": live.repository.commit({"Pulumi.yaml": PROGRAM})},
        "env": [{"name": name, "value": value} for name, value in env.items()],
        "stacks": [{"name": "dev", "secretsProvider": "passphrase", "config": config}],
        "pulumiLogLevel": 1,
    }
    live.create(WORKSPACE, "app", spec=spec)
    assert run(live, "preview").holds(runs.CHANGES_PENDING)
    run(live, "up", runs.UNEXPECTED_CHANGES, expectNoChanges=True)
    first = run(live, "up", message="--first", parallel=2, continueOnError=True)
    assert outputs(live, first) == {"word": "one", "hidden": "hush-hush", "ports": [80, 443]}

    def provider():
        state = json.loads((live.folder / ".pulumi/stacks/probe/dev.json").read_text())
        return state["checkpoint"]["latest"]["secrets_providers"]

    warm, pod = provider(), live.pod()["metadata"]["uid"]
    live.delete(POD, "app" + names.POD_SUFFIX)
    live.until(lambda: (new := live.pod()) and new["metadata"]["uid"] != pod)
    root = "urn:pulumi:dev::probe::pulumi:pulumi:Stack::probe-dev"
    checked = {names.EXPECTS_NO_REFRESH_CHANGES: "true"}
    run(live, "up", annotations=checked, expectNoChanges=True, target=[root], targetDependents=True)
    assert provider() == warm
    assert run(live, "preview", refresh=True).condition(runs.CHANGES_PENDING).reason == "NoChanges"
    run(live, "refresh", expectNoChanges=True, runProgram=True)

    live.patch(WORKSPACE, spec={"git": None, "projectInfo": first.project_info})
    run(live, "destroy", remove=True)
    assert not (live.folder / ".pulumi/stacks/probe/dev.json").exists()
