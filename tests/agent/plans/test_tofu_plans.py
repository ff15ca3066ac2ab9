"""A plan that OpenTofu saves in one run, and applies in another."""

import json
import shutil

import pytest

from ebbtide.agent.run.channel import Channel
from ebbtide.agent.state import parts
from ebbtide.kube.kinds import SECRET
from ebbtide.resources import names
from ebbtide.resources.plan.document import SENSITIVE, UNKNOWN, Attribute
from ebbtide.resources.update import runs

FILE = """
terraform {
  required_providers {
    local = { source = "registry.terraform.io/hashicorp/local" }
  }
}
variable "path" {}
variable "word" { default = "one" }
data "local_file" "outside" { filename = "${var.path}.outside" }
resource "local_file" "note" {
  filename = var.path
  content  = "${var.word} ${data.local_file.outside.content}"
}
"""
SECRETS = """
variable "marked" { sensitive = true }
variable "unmarked" {}
resource "terraform_data" "it" {
  input = { marked = var.marked, script = "login ${var.unmarked}", plain = length(var.unmarked) }
}
output "both" {
  value     = [var.marked]
  sensitive = true
}
"""


@pytest.fixture
def bench(tofu_bench):
    (tofu_bench.project / "main.tf").write_text(FILE)
    tofu_bench.note = tofu_bench.world.folder / "note"
    tofu_bench.note.with_suffix(".outside").write_text("seen")
    tofu_bench.configure(path=str(tofu_bench.note))
    return tofu_bench


def test_the_values_that_were_approved_are_applied_in_a_new_pod_though_a_new_plan_has_others(bench):
    for word in ("one", "two"):  # The first has no state to start from.
        bench.configure(path=str(bench.note), word=word)
        bench.note.with_suffix(".outside").write_text("seen")
        approved, _ = bench.plan()
        shutil.rmtree(bench.workdir / "cache")
        bench.note.with_suffix(".outside").write_text("unseen")
        bench.run(annotations=approved)
        assert bench.note.read_text() == f"{word} seen"
    assert "the state has changed" in bench.run(reason=runs.PLAN_OUTDATED, annotations=approved).message


def test_a_plan_is_void_after_a_change_of_config_resources_or_version(bench, programs):
    bench.run()
    bench.configure(path=str(bench.note), word="two")
    approved, shown = bench.plan()
    assert [(change.address, change.action) for change in shown.changes] == [("local_file.note", "replace")]
    assert Attribute("content", '"one seen"', '"two seen"', True) in shown.changes[0].attributes

    def outdated():
        return bench.run(reason=runs.PLAN_OUTDATED, annotations=approved).message

    bench.configure(path=str(bench.note), word="three")
    assert "its config" in outdated()
    bench.configure(path=str(bench.note), word="two")
    bench.note.unlink()
    assert "a new plan differs for local_file.note" in outdated()
    bench.world.delete(SECRET, names.plan_secret(approved[names.APPLIES]))
    assert "is gone" in outdated()
    assert not bench.note.exists()


def test_a_plan_is_void_once_a_provider_has_another_version(bench, tmp_path):
    plugins = shutil.copytree(bench.plugins, tmp_path / "plugins")
    bench.set_env(TF_CLI_ARGS_init=f"-plugin-dir={plugins}")
    approved, _ = bench.plan()
    for version in plugins.glob("*/hashicorp/local/*"):
        shutil.copytree(version, version.with_name("99.0.0"))
    assert "another version" in bench.run(reason=runs.PLAN_OUTDATED, annotations=approved).message


def test_no_secret_shows_in_a_plan_nor_one_that_it_takes_the_place_of(bench):
    def configure(marked, unmarked):
        items = [{"key": "marked", "value": marked}, {"key": "unmarked", "value": unmarked, "secret": True}]
        bench.stack["config"] = items

    (bench.project / "main.tf").write_text(SECRETS)
    configure("hush-a", "hush-b")
    bench.run()
    configure("hush-c", "hush-dd")
    _, shown = bench.plan()
    assert ("hush" in repr(shown), "hush-b" in bench.log()) == (False, False)
    assert shown.changes[0].attributes == [
        Attribute("input.marked", SENSITIVE, SENSITIVE),
        Attribute("input.plain", "6", "7"),
        Attribute("input.script", SENSITIVE, '"login [secret]"'),
        Attribute("output", SENSITIVE, UNKNOWN),
    ]
    assert [(each.address, each.action) for each in shown.other] == [("output.both", "output")]


def test_planning_a_destroy_destroys_nothing(bench):
    bench.run()
    state = json.dumps(bench.state())
    approved, shown = bench.plan("destroy")
    assert (shown.summary, bench.note.exists(), json.dumps(bench.state())) == ("Plan: 1 to delete.", True, state)
    bench.run("destroy", annotations=approved)
    assert not bench.note.exists()


def test_a_plan_that_is_too_large_for_one_secret_is_applied_from_its_parts(bench, monkeypatch):
    def provide(channel, state, sets):
        for name in (name for token, count in sets.items() for name in names.state_parts(state.name, token, count)):
            if not bench.world.get(SECRET, name):
                bench.world.create(SECRET, name)

    monkeypatch.setattr(parts, "SIZE", 1500)
    monkeypatch.setattr(Channel, "request_parts", provide)
    approved, _ = bench.plan()
    assert list(bench.world.get(SECRET, names.plan_secret(approved[names.APPLIES]))["data"]) == ["parts"]
    bench.note.with_suffix(".outside").write_text("unseen")
    bench.run(annotations=approved)
    assert bench.note.read_text() == "one seen"
