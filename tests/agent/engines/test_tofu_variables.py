"""What OpenTofu's users bring: typed variables, variable files, partial backends and `terraform.workspace`."""

import json
import os
from contextlib import nullcontext

import pytest

from ebbtide.agent.engines.tofu import hcl
from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack.outputs import values
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import encode_data, secret_data
from ebbtide.kube.secrets import SecretView
from ebbtide.resources import names, options
from ebbtide.resources.outputs import Output, Shape, index, key_of
from ebbtide.resources.update import runs
from tests.agent.bench import Bench
from tests.agent.engines.test_tofu_state import ENCRYPTED

TYPED = """
variable "zones" { type = list(string) }
variable "tags" {
  description = "Not type = string {"
  default     = { type = "x" }
  type        = map(string)
}
variable "text" { type = string }
variable "size" { default = "small" }
output "all" { value = [var.zones, var.tags, var.text, var.size] }
output "größe" { value = 1 }
"""
NAMED = 'resource "terraform_data" "it" { input = terraform.workspace }\noutput "in" { value = terraform.workspace }\n'


def test_text_is_read_by_the_declared_type_and_config_wins_over_variable_files(tofu_bench):
    bench, files = tofu_bench, {names.VAR_FILES: "a.tfvars,\r\n env/b.tfvars\r\n"}
    (bench.project / "main.tf").write_text(TYPED)
    bench.configure(zones='["a","b"]', tags='{ team = "sre" } # ours', text='["a"]')
    assert "no file a.tfvars" in bench.run(reason=runs.SPEC_INVALID, annotations=files).message
    (bench.project / "a.tfvars").write_text('size = "medium"\ntags = {}\nzones = []')
    (bench.project / "env").mkdir()
    (bench.project / "env/b.tfvars").write_bytes(b'\xef\xbb\xbfsize = "large"\r\n')
    bench.run(annotations=files)
    assert bench.outputs() == {"all": [["a", "b"], {"team": "sre"}, '["a"]', "large"], "gr.C3.B6.C3.9Fe": 1}
    assert values.of_run(SecretView(bench.world.get(SECRET, names.outputs_secret(bench.name))))["größe"].value == 1


@pytest.mark.parametrize(
    ("text", "is_one"),
    [
        ('{ a = "]" }', True),
        ("[\n1, # ]\n]", True),
        ("[]\nother = [1]", False),
        ('["${""}"]', False),
        ("a", False),
        ("", False),
        ("[", False),
    ],
)
def test_no_text_can_set_another_variable(text, is_one):
    assert hcl.is_one_collection(text) == is_one


def test_types_are_found_in_json_and_in_overrides_and_not_in_comments(tmp_path):
    files = {
        "a_override.tf": 'variable "a" { type = set(string) }',
        "main.tf": '\ufeff# variable "no" {}\r\n'
        "variable a {\r\n default = <<X\r\n } type = map\r\nX\r\n type = string\r\n}",
        "b.tf": 'locals { a = ["${replace(u, "https://", "}")}:${join("/*", [\n1])}$${"] }\nvariable "b" {}',
        "more.tf.json": json.dumps({"variable": {"c": {"type": "list(number)"}}}),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert hcl.variables(tmp_path) == {"a": "set", "b": "", "c": "list"}


@pytest.mark.parametrize("more", ["", pytest.param(ENCRYPTED, marks=pytest.mark.long)], ids=["plain", "encrypted"])
def test_a_new_state_has_its_stacks_name_as_its_workspace_and_a_preview_stores_none(tofu_bench, more):
    (tofu_bench.project / "main.tf").write_text(NAMED + more)
    tofu_bench.run("preview")
    assert not secret_data(tofu_bench.world.get(SECRET, names.state_secret("app", "dev")) or {})
    for stack in ("dev", "prod", "dev"):
        message = tofu_bench.run(stackName=stack).message
        assert tofu_bench.outputs() == {"in": stack}
    assert "0 added, 0 changed" in message


def test_a_state_that_ran_as_default_keeps_that_and_another_tf_workspace_is_refused(tofu_bench):
    variables = tofu_bench.world.folder / ".env"
    (tofu_bench.project / "main.tf").write_text(NAMED)
    for stack, workspace in (("dev", "default"), ("prod", "blue")):
        variables.write_text(f"TF_WORKSPACE={workspace}\n")
        tofu_bench.run(stackName=stack)
        variables.write_text("")
        tofu_bench.run(stackName=stack)
        assert tofu_bench.outputs() == {"in": workspace}
    variables.write_text("TF_WORKSPACE=green\n")
    assert "spec.stack" in tofu_bench.run(reason=runs.SPEC_INVALID, stackName="prod").message


def test_a_partial_backend_is_completed_from_files_and_pairs(tofu_bench):
    bench, states = tofu_bench, tofu_bench.world.folder / "states"
    given = {names.BACKEND_CONFIG: f'dev.tfbackend, workspace_dir = "{states}"'}
    (bench.project / "dev.tfbackend").write_text('workspace_dir = "overridden"')
    (bench.project / "main.tf").write_text(NAMED)
    assert "no backend block" in bench.run(reason=runs.SPEC_INVALID, annotations=given).message
    (bench.project / "backend.tf").write_text('terraform {\n backend "local" {}\n}')
    bench.run(annotations=given)
    assert (states / "dev/terraform.tfstate").exists()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("key='a b'; region = \"x\"\r\nprod.tfbackend", ["key=a b", "region=x", "prod.tfbackend"]),
        ('endpoints={s3="a",sts="b"},prefix=""', ['endpoints={s3="a",sts="b"}', "prefix="]),
        *((slip, None) for slip in ("key=a region=b", 'key = "a" # prod', "-backend-config=key=a", "http_auth=u:p")),
    ],
)
def test_a_backends_settings_are_read_as_typed_or_refused(typed, meant):
    with pytest.raises(BadInput) if meant is None else nullcontext():
        assert options.backend_config(typed) == meant


def test_another_stacks_outputs_keep_their_type_and_only_sensitive_ones_are_masked(bare, programs):
    found = {"zones": Output(["north"], False), "größe": Output("large", False), "password": Output("hush-hush", True)}
    shapes = {name: Shape(name == "zones", each.is_sensitive) for name, each in found.items()}
    data = encode_data({key_of(name): each.text.encode() for name, each in found.items()})
    bare.create(SECRET, "net-outputs", {"annotations": index(shapes)}, data=data)
    env = {
        f"V{place}": {"secretKeyRef": {"name": "net-outputs", "key": key_of(name)}} for place, name in enumerate(found)
    }
    bench = Bench(bare, PATH=f"{programs}{os.pathsep}{os.defpath}", **env)
    bench.stack["config"] = [{"key": name, "secret": True, "valueFrom": {"env": name}} for name in env]
    project = "".join(f'variable "{name}" {{}}\noutput "{name}" {{ value = var.{name} }}\n' for name in env)
    (bench.project / "main.tf").write_text(project)
    bench.run()
    assert bench.outputs() == {"V0": ["north"], "V1": "large", "V2": "hush-hush"}
    assert [word in bench.log() for word in ("north", "large", "hush")] == [True, True, False]
