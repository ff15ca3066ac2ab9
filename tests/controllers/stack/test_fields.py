"""The Stack fields of the Pulumi operator, from the manifest to the engine."""

import json
import subprocess
from dataclasses import replace

import pytest
import yaml

from ebbtide.common.errors import BadInput
from ebbtide.kube import conditions
from ebbtide.kube.kinds import CONFIG_MAP, SECRET
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE
from tests.controllers.stack.builders import desired_of
from tests.support.world import PROBE

ECHO = """
variable "settings" { type = object({ ports = list(number) }) }
variable "text" { type = string }
variable "old" { type = string }
variable "inline" { type = string }
variable "a" { type = string }
variable "b" { type = string }
output "plain" { value = [var.settings.ports, var.text, var.a] }
output "lengths" { value = [length(var.old), length(var.inline), length(var.b)] }
output "leak" { value = var.inline }
"""


def test_values_come_from_config_maps_secrets_and_the_deprecated_forms_and_no_secret_is_copied(live):
    live.commit = live.repository.commit({"main.tf": ECHO})
    live.create(CONFIG_MAP, "values", data={"settings.json": '{"ports": [80, 443]}\r\n', "text": "[1]"})
    live.create(CONFIG_MAP, "variables", data={"TF_VAR_a": "from a map"})
    live.secret("variables", TF_VAR_b="hunter-b")
    live.stack(
        config=None,
        configRef={
            "settings": {"name": "values", "key": "settings.json", "json": True},
            "text": {"name": "values", "key": "text"},
        },
        envs=["variables"],
        envSecrets=["variables"],
        secrets={"old": "hunter-old"},
        secretsRef={"inline": {"type": "Literal", "literal": {"value": "hunter-inline"}}},
    )
    outputs = live.ended()["outputs"]
    assert outputs == {"plain": [[80, 443], "[1]", "from a map"], "lengths": [10, 13, 8], "leak": "[secret]"}
    assert "hunter" not in json.dumps([live.all(WORKSPACE), live.all(UPDATE), live.pod()])
    live.patch(STACK, spec={"secrets": None, "secretsRef": None, "config": {"old": "", "inline": ""}})
    assert live.ended()["outputs"]["lengths"] == [0, 0, 8]
    assert live.get(SECRET, names.inline_secrets("app")) is None


@pytest.mark.long
def test_targets_limit_a_run_but_not_the_destroy_and_a_field_of_pulumis_stalls_opentofu(live):
    live.stack(targets=["terraform_data.lasting"], destroyOnFinalize=True)
    live.ended()
    live.patch(STACK, spec={"secretsProvider": "passphrase"})
    assert "spec.secretsProvider: has no meaning for OpenTofu" in live.condition("Stalled", "SpecInvalid").message
    live.patch(STACK, spec={"secretsProvider": None, "targets": ["terraform_data.each_run"]})
    live.ended()
    live.delete(STACK)
    live.gone(STACK)
    assert live.runs() == ["one", "destroyed"]


def test_drift_is_shown_by_a_preview_that_changes_nothing(live):
    watched = 'variable "folder" {}\nresource "terraform_data" "it" { input = file("${var.folder}/real") }'
    live.commit = live.repository.commit({"main.tf": watched})
    (live.folder / "real").write_text("before")
    live.stack(annotations={names.DRIFT_CHECK: "2s"}, config={"word": None})
    synced = live.ended()["lastUpdate"]
    assert not live.condition("Drifted", "NoChanges").status
    (live.folder / "real").write_text("after")
    assert "1 to change" in live.condition("Drifted").message
    assert "Ready, drifted" in live.cli("get").stdout
    assert live.get(STACK)["status"]["lastUpdate"] == synced
    live.annotate(names.DRIFT_CHECK, None)
    live.until(lambda: "currentUpdate" not in live.get(STACK)["status"])
    assert "terraform_data.it (update)" in live.cli("explain", "app").stdout
    assert '"before" -> "after"' in live.cli("logs", "app").stdout
    live.ask_for_run("mend")
    assert conditions.find({"status": live.ended()}, "Drifted") is None


def test_a_stack_of_the_older_version_runs(live):
    older = replace(STACK, api_version="pulumi.com/v1alpha1")
    live.commit = live.repository.commit({"main.tf": PROBE})
    spec = {"stack": "dev", "projectRepo": live.repository.url, "commit": live.commit}
    live.create(older, "app", spec=spec | {"config": {"folder": str(live.folder)}})
    live.ended()
    assert live.get(older)["status"]["lastUpdate"]["state"] == "succeeded"


def test_the_operators_manifests_apply_unchanged_and_only_a_placeholder_stalls_one(bare, programs, flux, pytestconfig):
    folder = pytestconfig.getoption("manifests")
    kubectl = [programs / "kubectl", f"--kubeconfig={bare.site.cluster.kubeconfig}", f"--cache-dir={bare.folder}"]
    apply = [*kubectl, "apply", "--validate=strict", "--dry-run=server", "-o=yaml", f"--filename={folder}"]
    done = subprocess.run(apply, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    written = [each for path in sorted(folder.iterdir()) for each in yaml.safe_load_all(path.read_text()) if each]
    for before, stored in zip(written, yaml.safe_load(done.stdout)["items"], strict=True):
        if before["apiVersion"] == STACK.api_version:
            assert [stored.get(key) for key in ("spec", "program")] == [before.get(key) for key in ("spec", "program")]
        if before["kind"] == STACK.name:
            try:
                desired_of(stored)
            except BadInput as error:
                assert "<your-org>" in str(error)  # noqa: PT017


def test_outputs_that_do_not_fit_a_secret_cost_neither_the_run_nor_the_small_ones(live):
    large = "".join(f'output "large_{name}" {{ value = format("%0550000d", 1) }}\n' for name in "ab")
    live.commit = live.repository.commit({"main.tf": PROBE, "large.tf": large})
    live.stack()
    status = live.ended()
    assert status["lastUpdate"]["message"].endswith("do not fit a Secret, and were not kept: large_b.")
    assert (status["outputs"]["word"], sorted(status["outputs"]), live.runs()) == (
        "one",
        ["id", "large_a", "word"],
        ["one"],
    )
