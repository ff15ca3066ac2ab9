"""Real OpenTofu neither loses state, nor takes another stack's, nor shows a secret."""

import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ebbtide.agent.engines import tofu
from ebbtide.agent.engines.tofu.backend import BackendConfig, is_chosen_by_stack
from ebbtide.agent.state.server import serving
from ebbtide.agent.state.snapshot import may_replace
from ebbtide.agent.state.store import ClusterState
from ebbtide.kube.kinds import SECRET
from ebbtide.resources import names
from ebbtide.resources.update import runs
from tests.agent.bench import STATE, pending

ONE = 'resource "terraform_data" "one" {}\noutput "id" { value = terraform_data.one.id }\n'
ENCRYPTED = """
terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = "only-for-this-one-test"
      iterations = 200000
    }
    method "aes_gcm" "usual" { keys = key_provider.pbkdf2.key }
    state { method = method.aes_gcm.usual }
  }
}
"""


def stored_state(world, name):
    return ClusterState(world.kube, SECRET.ref_to(world.create(SECRET, name)), "run", provide=None)


@pytest.fixture
def bench(tofu_bench):
    (tofu_bench.project / "main.tf").write_text(ONE)
    return tofu_bench


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        *((name, True) for name in ("main.tf", "a.tofu", "a.tf.json", "a.tofu.json", "overrides.tf", "nooverride.tf")),
        *((name, False) for name in (".main.tf", "a.tf~", "a.tfvars", "override.tf", "ebbtide_override.tf.json")),
    ],
)
def test_only_a_file_that_can_declare_resources_makes_a_project(tmp_path, name, counts):
    (tmp_path / "folder.tf").mkdir()
    (tmp_path / name).touch()
    assert tofu.recognises(tmp_path) == counts


def test_a_folder_that_lost_its_files_destroys_nothing(bench):
    bench.run()
    before = bench.state()
    (bench.project / "main.tf").unlink()
    assert "check repoDir" in bench.run(reason=runs.SOURCE_UNAVAILABLE, annotations={names.ENGINE: "tofu"}).message
    assert bench.state() == before


@pytest.mark.long
def test_encrypted_state_that_could_not_be_saved_goes_to_its_own_stack_alone(bench):
    world, made = bench.world, bench.world.folder / "made"
    shut_out = f"kubectl --kubeconfig={world.site.account} -n {world.namespace} annotate --overwrite secret {STATE}"
    (bench.project / "settings.tf").write_text(
        f'{ENCRYPTED}\nresource "terraform_data" "outage" {{\n provisioner "local-exec" {{\n'
        f'  command = "test -e {made} || {shut_out} {names.HOLDER}=another; echo ${{terraform_data.one.id}} >> {made}"'
        "\n}\n}"
    )
    assert "do not delete the pod" in bench.run(reason=runs.STATE_NOT_SAVED).message
    assert "2 to add" in bench.run("preview", stackName="other").message

    # The next commit has the project in another folder.
    (moved := bench.workdir / "moved").mkdir()
    for file in bench.project.glob("*.tf"):
        file.rename(moved / file.name)
    bench.workspace = {"local": {"dir": str(moved)}}
    assert "0 added" in bench.run().message
    assert made.read_text().split() == [bench.outputs()["id"]]
    assert "encrypted_data" in bench.state()
    assert not list(bench.workdir.rglob("errored*"))


class HttpBackend(BaseHTTPRequestHandler):
    """OpenTofu's `http` backend, which refuses every write until it is opened."""

    def do_GET(self):
        if self.command == "POST" and self.server.is_open:
            self.server.state = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200 if self.command == "GET" or self.server.is_open else 403)
        self.end_headers()
        self.wfile.write(self.server.state)

    do_POST = do_GET  # noqa: N815


def test_state_that_the_projects_own_backend_refused_is_stored_by_the_next_run(bench, keep):
    server = keep(HTTPServer(("127.0.0.1", 0), HttpBackend))
    server.is_open, server.state = False, json.dumps({"version": 4, "serial": 1, "lineage": "a"}).encode()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    backend = {"http": {"address": f"http://127.0.0.1:{server.server_port}"}}
    (bench.project / "backend.tf.json").write_text(json.dumps({"terraform": {"backend": backend}}))
    bench.run(reason=runs.STATE_NOT_SAVED)
    server.is_open = True
    assert "0 added" in bench.run().message
    server.shutdown()


def test_unsaved_state_of_unknown_origin_is_left_to_the_user(bench):
    (bench.project / "errored.tfstate").write_text(json.dumps({"version": 4, "serial": 1, "lineage": "a"}))
    assert "not known whose" in bench.run(reason=runs.STATE_NOT_SAVED).message
    assert "$ tofu apply" not in bench.log()


@pytest.mark.parametrize(
    ("new", "stored", "allowed"),
    [
        (("a", 2), None, True),
        (("a", 2), ("a", 1), True),
        (("a", 2), ("a", 2), True),
        (("a", 2, "forked"), ("a", 2), False),
        (("a", 2), ("a", 3), False),
        (("a", 2), ("b", 1), False),
        (None, None, False),
    ],
)
def test_only_a_later_state_of_the_same_lineage_replaces_the_stored_one(new, stored, allowed):
    def file(fields):
        return json.dumps(dict(zip(("lineage", "serial", "rest"), fields, strict=False))).encode() if fields else b""

    assert may_replace(file(new), file(stored)) == allowed


def test_half_a_write_does_not_replace_the_state(bare, log):
    state = stored_state(bare, STATE)
    state.take()
    state.write(b'{"serial": 1}')
    with serving(state, log, bare.folder / "s", "dev"), socket.socket(socket.AF_UNIX) as engine:
        engine.connect(f"/proc/self/fd/{os.open(bare.folder, os.O_RDONLY)}/s")
        engine.sendall(b'PUT /v1/txn HTTP/1.1\r\nContent-Length: 99\r\n\r\n[{"KV": {"Index": 0, "Value": "H4sI')
        engine.shutdown(socket.SHUT_WR)
        assert b" 400 " in engine.recv(100)
    assert state.read() == b'{"serial": 1}'


def test_stray_variables_do_not_redirect_the_state(bench):
    (bench.world.folder / ".env").write_text("HTTP_PROXY=http://127.0.0.1:9\nCONSUL_HTTP_SSL=true\nTF_WORKSPACE=\n")
    bench.run()
    states = bench.world.folder / "states"
    backend = {"terraform": {"backend": {"local": {"workspace_dir": str(states)}}}}
    (bench.project / "backend.tf.json").write_text(json.dumps(backend))
    bench.run(stackName="other")
    assert (states / "other/terraform.tfstate").exists()


@pytest.mark.parametrize(
    ("type_", "workspaces", "stack", "chosen"),
    [
        ("s3", None, "dev", True),
        ("s3", None, "default", False),
        ("http", None, "dev", False),
        ("remote", {"name": "one", "prefix": None}, "dev", False),
        ("remote", {"name": None, "prefix": "app-"}, "dev", True),
        ("cloud", {"name": None, "tags": ["app"]}, "dev", True),
    ],
)
def test_the_stack_selects_the_workspace_wherever_there_can_be_several(type_, workspaces, stack, chosen):
    assert is_chosen_by_stack(BackendConfig.of({"type": type_, "config": {"workspaces": workspaces}}), stack) == chosen


def test_an_empty_variable_does_not_leave_behind_the_state_that_an_earlier_release_kept_under_it(bench):
    folder = bench.world.folder
    places = {"path": str(folder / "default.tfstate"), "workspace_dir": str(folder / "states")}
    (bench.project / "backend.tf.json").write_text(json.dumps({"terraform": {"backend": {"local": places}}}))
    bench.run(stackName="default")
    (folder / ".env").write_text("TF_WORKSPACE=\n")
    assert "set `stack` to `default`" in bench.run(reason=runs.STATE_MOVED).message
    assert "$ tofu apply" not in bench.log()
    (folder / ".env").write_text("TF_WORKSPACE=default\n")
    bench.world.delete(SECRET, names.state_record("app"))  # That release kept none.
    assert "0 added" in bench.run().message


def test_a_warm_pod_follows_the_branch_of_a_module(bench, origin):
    (bench.project / "main.tf").write_text(
        f'module "m" {{ source = "git::file://{origin.folder}?ref=main" }}\noutput "word" {{ value = module.m.word }}\n'
    )
    for word in ("one", "two"):
        origin.commit({"main.tf": f'output "word" {{ value = "{word}" }}\n'})
        bench.run()
        assert bench.outputs() == {"word": word}


def test_a_secret_stays_hidden_when_opentofu_takes_it_apart_or_wraps_it(bench):
    (bench.project / "main.tf").write_text(
        'variable "text" {}\nvariable "parsed" {}\nvariable "phrase" {}\nvariable "hcl" { type = map(string) }\n'
        'resource "terraform_data" "a" { input = [var.text, var.parsed, var.hcl] }\n'
        f'check "c" {{\n assert {{\n condition = var.phrase == ""\n error_message = "{"x" * 66} ${{var.phrase}}"'
        "\n}\n}"
    )
    (bench.world.folder / ".env").write_text("""DB='{"key": "hush-2"}'\nTF_VAR_hcl='{ key = "hush-3" }'\n""")
    bench.stack["config"] = [
        {"key": "text", "value": '{"password": "hush-1"}', "secret": True},
        {"key": "parsed", "valueFrom": {"env": "DB", "json": True}},
        {"key": "phrase", "value": "hush-4 hush-5 hush-6", "secret": True},
    ]
    bench.run()
    assert 'password = "[secret]"' in bench.log()
    assert "hush" not in bench.log()


def test_a_change_by_hand_to_state_on_the_pod_is_never_overwritten_by_its_copy(bench):
    (bench.project / "backend.tf").write_text('terraform {\n  backend "local" {}\n}\n')
    bench.run()
    file = bench.project / "terraform.tfstate.d/dev/terraform.tfstate"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"serial": 50}))
    bench.run("preview")
    assert bench.state()["serial"] == 50
    bench.run()
    assert json.loads(file.read_text())["serial"] >= 50


def test_the_text_of_a_plan_on_a_remote_server_is_read_for_its_changes(bench, tmp_path):
    """A wrapper prints what such a server would."""
    (folder := tmp_path / "bin").mkdir()
    (folder / "tofu").write_text(
        '#!/bin/sh\nif [ $1 = plan ]; then echo "Plan: 0 to add, 1 to change, 0 to destroy."; exit; fi\n'
        'if [ $1 = show ]; then exit; fi\nPATH=${PATH#*:} exec tofu "$@"\n'
    )
    (folder / "tofu").chmod(0o755)
    (bench.world.folder / ".env").write_text(f"PATH={folder}:$PATH\n")
    assert pending(bench.run("preview"))[0]
