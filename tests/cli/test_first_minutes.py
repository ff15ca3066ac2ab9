"""`ebbtide create stack`, and the flags of `ebbtide get` that kubectl has too."""

import json
import signal
import subprocess

import pytest
import yaml

from ebbtide.resources.kinds import STACK
from tests.support.commands import EBBTIDE, ebbtide
from tests.support.git import Repository


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    repository = Repository(tmp_path / "infra")
    repository.commit(
        {"stacks/net/main.tf": "", "web/Pulumi.yaml": "", "web/Pulumi.a.yaml": "", "web/Pulumi.b.yaml": ""}
    )
    monkeypatch.chdir(repository.folder / "stacks/net")
    return repository


def test_a_stack_is_made_from_the_remote_without_its_credentials_the_branch_and_the_path(checkout, bare):
    assert "no remote" in ebbtide("create", "stack", "net", code=2).stderr
    checkout.git("remote", "add", "origin", "https://alice:hunter2@git.invalid/infra.git")
    made = ebbtide("create", "stack", "net", "-n", bare.namespace)
    spec = {
        "stack": "default",
        "projectRepo": "https://git.invalid/infra.git",
        "branch": "main",
        "repoDir": "stacks/net",
    }
    assert bare.kube.create(STACK, yaml.safe_load(made.stdout))["spec"].items() >= spec.items()
    assert "hunter2" not in made.stdout + made.stderr
    checkout.git("checkout", "--detach")
    assert yaml.safe_load(ebbtide("create", "stack", "net").stdout)["spec"]["commit"] == checkout.git(
        "rev-parse", "HEAD"
    )


@pytest.mark.parametrize(("folder", "said"), [("web", "--stack: a, b"), (".", "in a project's folder")])
def test_what_cannot_be_told_from_the_folder_is_asked_for(checkout, monkeypatch, folder, said):
    monkeypatch.chdir(checkout.folder / folder)
    assert said in ebbtide("create", "stack", "web", code=2).stderr


def test_get_selects_by_label_and_watches(bare):
    for name in ("dev", "prod"):
        bare.stack(name)
        bare.patch(STACK, name, metadata={"labels": {"env": name}})
    [listed] = json.loads(bare.cli("get", "-l", "env in (prod)", "-o", "json").stdout)["stacks"]
    assert listed["name"] == "prod"
    assert "--selector" in bare.cli("get", "-l", "env in", code=2).stderr
    argv = [
        *EBBTIDE,
        "get",
        "-w",
        "-l",
        "env=dev",
        "-n",
        bare.namespace,
        f"--kubeconfig={bare.site.cluster.kubeconfig}",
    ]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as watch:
        try:
            rows = [watch.stdout.readline().split()[:2] for _ in range(2)]
            bare.patch(STACK, "prod", metadata={"labels": {"env": "dev"}})
            rows.append(watch.stdout.readline().split()[:2])
            bare.delete(STACK, "prod")
            rows.append(watch.stdout.readline().split()[:2])
        finally:
            watch.send_signal(signal.SIGINT)
    assert (rows, watch.returncode) == (
        [["NAME", "STATE"], ["dev", "Pending"], ["prod", "Pending"], ["prod", "Gone"]],
        0,
    )
