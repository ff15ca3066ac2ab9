"""A Stack that is deleted together with the Secrets and ConfigMaps that it names."""

import pytest

from ebbtide.kube.kinds import CONFIG_MAP, SECRET
from ebbtide.kube.objects import dig, secret_data
from ebbtide.resources.kinds import STACK, WORKSPACE
from tests.git.servers import sshd

RECORD = "app-stack-inputs"
PROJECT = """
variable "folder" { type = string }
variable "token" {
  type = string
  validation {
    condition     = startswith(var.token, "token-")
    error_message = "Wrong token."
  }
}
variable "region" { type = string }
variable "inline" { type = string }

resource "terraform_data" "lasting" {
  input = var.folder

  provisioner "local-exec" {
    when    = destroy
    command = "cd '${self.input}' && echo $BY_KEY $WHOLE $PLAIN $T_WHOLE $T_KEY >> runs"
  }
}
"""


@pytest.fixture(scope="module")
def ssh(tmp_path_factory):
    with sshd(tmp_path_factory.getbasetemp(), tmp_path_factory.mktemp("sshd")) as server:
        yield server


def apply(live, **more):
    live.commit = live.repository.commit({"main.tf": PROJECT})
    live.secret("whole", WHOLE="whole")
    live.create(CONFIG_MAP, "plain", data={"PLAIN": "plain"})
    live.create(CONFIG_MAP, "settings", data={"region": "north"})
    token = live.secret("keys", token="token-1", key="by-key", unused="unused")
    pod = {"volumes": [{"name": "files", "configMap": {"name": "settings"}}]}
    template = {
        "env": [{"name": "T_KEY", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "region"}}}],
        "envFrom": [{"prefix": "T_", "secretRef": {"name": "whole"}}],
        "podTemplate": {"spec": pod},
    }
    live.stack(
        destroyOnFinalize=True,
        config={"word": None},
        secretsRef={"token": token},
        secrets={"inline": "in-the-stack"},
        configRef={"region": {"name": "settings", "key": "region"}},
        envRefs={"BY_KEY": {"type": "Secret", "secret": {"name": "keys", "key": "key"}}},
        envs=["plain"],
        envSecrets=["whole"],
        workspaceTemplate={"spec": template},
        **more,
    )
    live.ended()


def delete_inputs(live, *secrets):
    for name in secrets:
        live.delete(SECRET, name)
    for name in ("plain", "settings"):
        live.delete(CONFIG_MAP, name)


@pytest.mark.parametrize(
    ("policy", "propagation"), [("Delete", "Background"), ("Retain", "Background"), ("Retain", "Foreground")]
)
@pytest.mark.long
def test_the_destroy_has_the_values_of_the_last_run_which_then_go(live, policy, propagation):
    apply(live, workspaceReclaimPolicy=policy)
    live.delete(STACK, propagation=propagation)
    delete_inputs(live, "keys", "whole")
    live.gone(STACK)
    assert live.runs() == ["by-key whole plain whole north"]
    live.until(lambda: not live.secrets() and not live.all(WORKSPACE))


def test_git_credentials_are_kept_and_a_secret_that_still_exists_wins(live, ssh, tmp_path_factory):
    key = live.secret("git", key=ssh.key, known_hosts=ssh.hosts["ed25519"])
    url = f"{ssh.url}/{live.repository.folder.relative_to(tmp_path_factory.getbasetemp())}"
    git = {"projectRepo": url, "commit": None, "branch": "main", "gitAuth": {"sshAuth": {"sshPrivateKey": key}}}
    apply(live, workspaceReclaimPolicy="Delete", **git)
    live.secret("whole", WHOLE="rotated")
    delete_inputs(live, "keys", "git")
    live.delete(STACK)
    live.gone(STACK)
    assert live.runs() == ["by-key rotated plain rotated north"]


def test_the_record_is_written_only_for_a_change_and_goes_when_it_has_no_use(live):
    def run(request):
        live.ask_for_run(request)
        live.ended()
        return live.get(SECRET, RECORD)

    live.stack(destroyOnFinalize=True, secretsRef={"word": live.secret("keys", word="first", unused="other")})
    live.ended()
    first = live.get(SECRET, RECORD)
    assert b"unused" not in secret_data(first)["record"]
    assert run("same") == first
    live.secret("keys", word="second")
    assert run("rotated")["data"] != first["data"]
    live.patch(STACK, spec={"destroyOnFinalize": False})
    live.gone(SECRET, RECORD)


def test_the_record_goes_with_a_stack_whose_finalizer_is_removed_by_hand(live):
    live.stack(destroyOnFinalize=True, secretsRef={"word": live.secret("keys", word="first")})
    live.ended()
    live.annotate("ebbtide.dev/suspend", "true")
    live.delete(STACK)
    assert dig(live.get(SECRET, RECORD), "data", "record")
    live.patch(STACK, metadata={"finalizers": None})
    live.gone(SECRET, RECORD)
