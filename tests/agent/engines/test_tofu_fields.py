"""The fields of an Update and a Workspace, with real OpenTofu. Its `local` provider gives real drift."""

import json

import pytest

from ebbtide.kube.kinds import SECRET
from ebbtide.resources import names
from ebbtide.resources.update import runs
from tests.agent.bench import STATE, pending

CHAIN = """
variable "word" { default = "one" }
resource "terraform_data" "base" { input = var.word }
resource "terraform_data" "base_top" { input = terraform_data.base.id }
resource "terraform_data" "apart" { for_each = toset(["-a b"]) }
output "word" { value = var.word }
"""
FILE = """
terraform {
  required_providers {
    local = { source = "registry.terraform.io/hashicorp/local" }
  }
}
variable "word" { default = "one" }
resource "local_file" "note" {
  filename = "note"
  content  = "as declared"
}
output "word" { value = var.word }
"""
BASE, TOP, APART = "terraform_data.base", "terraform_data.base_top", 'terraform_data.apart["-a b"]'
CHECKED = {names.EXPECTS_NO_REFRESH_CHANGES: "true"}


@pytest.fixture
def bench(tofu_bench):
    (tofu_bench.project / "main.tf").write_text(CHAIN)
    return tofu_bench


def ids(bench):
    return {each["name"]: each["instances"][0]["attributes"]["id"] for each in bench.state()["resources"]}


def test_targets_limit_a_run_and_replace_makes_a_resource_again(bench):
    bench.run(target=[APART], parallel=1, message="only this one")
    assert ids(bench).keys() == {"apart"}
    assert "only this one" in bench.log()
    assert "-parallelism=1" in bench.log()
    before = ids(bench)
    bench.run(replace=[APART], runProgram=True, remove=True, refresh=True, targetDependents=True)
    assert ids(bench).keys() == {"apart", "base", "base_top"}
    assert ids(bench)["apart"] != before["apart"]


def test_a_destroy_takes_the_dependents_of_a_target_only_when_asked(bench):
    bench.run()
    refusal = bench.run("destroy", runs.SPEC_INVALID, target=[BASE]).message
    assert refusal == f"spec.targetDependents: must be set, as the destroy would also take {TOP}"
    bench.run("destroy", target=["terraform_data.apart"])
    assert ids(bench).keys() == {"base", "base_top"}
    bench.run("destroy", target=[BASE], targetDependents=True)
    assert bench.world.get(SECRET, STATE) is None


@pytest.mark.parametrize("field", ["target", "replace"])
def test_an_address_is_never_read_as_a_flag(bench, field):
    assert bench.run(reason=runs.SPEC_INVALID, **{field: ["-destroy"]}).message.startswith(f"spec.{field}: ")


def test_unexpected_changes_are_not_applied(bench):
    bench.run()
    before = bench.state()
    bench.run(expectNoChanges=True)
    assert bench.outputs() == {"word": "one"}
    bench.configure(word="two")
    for type_ in ("up", "preview"):
        assert "1 to change" in bench.run(type_, runs.UNEXPECTED_CHANGES, expectNoChanges=True).message
    assert bench.state() == before


@pytest.mark.long
def test_drift_shows_in_a_preview_and_fails_every_attempt_that_expects_none(bench):
    (bench.project / "main.tf").write_text(FILE)
    bench.run(annotations=CHECKED)
    assert pending(bench.run("preview", refresh=True))[:2] == (False, "NoChanges")
    bench.configure(word="two")
    assert pending(bench.run("preview")) == (True, "Changes", "Only outputs would change.")
    bench.run(annotations=CHECKED)  # A changed output is no drift.

    (bench.project / "note").write_text("edited by hand")
    before = bench.state()
    assert pending(bench.run("preview", refresh=True)) == (
        True,
        "Changes",
        "Plan: 1 to add, 0 to change, 0 to destroy. To change: local_file.note (create).",
    )
    for _ in range(2):
        assert "local_file.note" in bench.run(reason=runs.UNEXPECTED_CHANGES, annotations=CHECKED).message
    bench.run("refresh", runs.UNEXPECTED_CHANGES, expectNoChanges=True)
    assert (bench.state(), (bench.project / "note").read_text()) == (before, "edited by hand")
    bench.run("refresh")
    bench.run(annotations=CHECKED)
    assert (bench.project / "note").read_text() == "as declared"


def test_independent_resources_are_made_after_an_error(bench):
    failing = 'resource "terraform_data" "a" {\n provisioner "local-exec" { command = "false" }\n}\n'
    (bench.project / "failing.tf").write_text(failing)
    bench.run(reason=runs.FAILED, continueOnError=True, parallel=1)
    assert {"apart", "base", "base_top"} <= ids(bench).keys()


def test_a_stack_is_made_only_if_it_may_be_and_removed_only_if_asked(bench):
    bench.stack["create"] = False
    assert "`create` is false" in bench.run(reason=runs.FAILED).message
    states = bench.world.folder / "states"
    backend = {"terraform": {"backend": {"local": {"workspace_dir": str(states)}}}}
    (bench.project / "backend.tf.json").write_text(json.dumps(backend))
    bench.run(reason=runs.FAILED)
    assert not (states / "dev").exists()
    bench.stack["create"] = True
    bench.run()
    bench.stack["create"] = False
    bench.run("destroy")
    assert (states / "dev").exists()
    bench.run("destroy", remove=True)
    assert not (states / "dev").exists()


def test_config_comes_from_paths_files_and_the_env_file(bench):
    (bench.project / "main.tf").write_text(
        'variable "net" { type = object({ ports = list(number), name = string }) }\n'
        'variable "late" {}\nvariable "token" {}\n'
        'output "net" { value = var.net }\noutput "late" { value = var.late }\noutput "token" { value = var.token }\n'
    )
    (bench.project / "net.json").write_bytes(b'\xef\xbb\xbf{"ports": [80],\r\n "name": "inner"}\r\n')
    (bench.world.folder / ".env").write_text("export TF_VAR_late=by-an-init-container\nTOKEN='hush-hush'\n")
    bench.stack["config"] = [
        {"key": "net.ports[1]", "path": True, "value": "443"},
        {"key": "net", "valueFrom": {"path": "net.json", "json": True}},
        {"key": "token", "valueFrom": {"env": "TOKEN"}},
    ]
    bench.run()
    net = {"ports": [80, 443], "name": "inner"}
    assert bench.outputs() == {"net": net, "late": "by-an-init-container", "token": "hush-hush"}
    assert "hush-hush" not in bench.log()


def test_a_field_with_no_meaning_is_named_before_any_command(bench):
    usual = bench.workspace, bench.stack
    stub = {"local": None, "projectInfo": {"name": "a", "runtime": "yaml"}}
    for field, type_, update, workspace, stack in [
        ("targetDependents", "up", {"target": [BASE], "targetDependents": True}, {}, {}),
        ("expectNoChanges", "destroy", {"expectNoChanges": True}, {}, {}),
        ("remove", "destroy", {"remove": True, "target": [BASE]}, {}, {}),
        ("replace", "refresh", {"replace": [BASE]}, {}, {}),
        ("target", "destroy", {"target": [" "]}, {}, {}),
        ("message", "up", {"message": "a\0"}, {}, {}),
        ("pulumiLogLevel", "up", {}, {"pulumiLogLevel": 3}, {}),
        ("projectInfo", "destroy", {"annotations": {names.ENGINE: "tofu"}}, stub, {}),
        ("secretsProvider", "up", {}, {}, {"secretsProvider": "passphrase"}),
        ("environment", "up", {}, {}, {"environment": ["a/b"]}),
    ]:
        bench.workspace, bench.stack = usual[0] | workspace, usual[1] | stack
        assert f"{field}: " in bench.run(type_, runs.SPEC_INVALID, **update).message
        assert "$ tofu" not in bench.log()
