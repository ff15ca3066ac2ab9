"""The day-to-day commands."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

from ebbtide.dev.cluster import free_port
from ebbtide.kube.kinds import CRD
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, WORKSPACE
from ebbtide.runtime import events
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.queues import open_queue
from tests.support.commands import EBBTIDE, ebbtide, serving, started


def test_get_explain_and_kubectl_tell_the_same_story(live, programs):
    live.stack(annotations={names.RETAIN_FOR: "30m"}, commit=None, branch="main")
    live.condition("WorkspaceReclaimed", "KeptWarm")
    assert live.cli("get").stdout.splitlines()[1].split()[:3] == ["app", "Ready", "KeptWarm"]
    assert json.loads(live.cli("get", "-o", "json").stdout) == yaml.safe_load(live.cli("get", "app", "-oyaml").stdout)
    story = live.cli("explain", "app").stdout
    assert "main is checked for new commits" in story
    assert "The workspace is reclaimed" in story

    kubectl = [programs / "kubectl", f"--kubeconfig={live.site.cluster.kubeconfig}", f"--cache-dir={live.folder}"]
    table = subprocess.check_output([*kubectl, "-n", live.namespace, "get", "stacks"], text=True)
    assert table.splitlines()[1].split()[:4] == ["app", "True", "KeptWarm", "succeeded"]


def test_logs_follow_a_run_to_its_end(live):
    live.switch("hold", True)
    live.stack()
    live.until(live.runs)
    argv = [*EBBTIDE, "logs", "-f", f"{live.namespace}/app", f"--kubeconfig={live.site.cluster.kubeconfig}"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as reader:
        assert any(line.startswith("$ tofu init") for line in reader.stdout)
        live.switch("hold", False)
        assert "UpdateSucceeded: Apply complete!" in reader.stdout.read()
    assert reader.returncode == 0


@pytest.mark.parametrize("command", ["explain", "logs", "reconcile", "suspend", "resume", "get"])
def test_a_missing_stack_is_a_failure_in_one_line(bare, command):
    assert (
        bare.cli(command, "nope", code=1).stderr == f"Error: there is no Stack nope in the namespace {bare.namespace}\n"
    )


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["get"], "no kubeconfig"),
        (["serve", "--workers=many"], "--workers"),
        (["serve", "--sweep-interval=soon"], "not a duration"),
        (["pump", "--sink=ftp://127.0.0.1"], "--sink"),
        (["queue", "list", "--queue=redis://127.0.0.1"], "--queue"),
        (["replay", "absent.json"], "absent.json: No such file"),
        (["reconcile", "app", "--timeout=5"], "--timeout: '5' is not a duration"),
        (["frobnicate"], "No such command"),
        (["gte"], "Did you mean 'get'?"),
    ],
)
def test_bad_usage_exits_with_2_and_the_cause(args, cause):
    assert cause in ebbtide(*args, code=2).stderr


def test_a_replay_decides_by_the_settings_that_serve_has(bare):
    bare.create(WORKSPACE, "app", spec={})
    (saved := bare.folder / "event.json").write_text(events.to_json(Wake("workspace", bare.namespace, "app").event()))
    flags = [f"--kubeconfig={bare.site.account}", "--workspace-scratch-size=3Gi", "--dry-run", "-ojson"]
    assert '"sizeLimit": "3Gi"' in ebbtide("replay", saved, *flags).stdout


def test_install_can_leave_out_the_rights():
    printed = yaml.safe_load_all(ebbtide("install", "--print", "--crds-only").stdout)
    assert {obj["kind"] for obj in printed} == {
        CRD.name,
        "ValidatingAdmissionPolicy",
        "ValidatingAdmissionPolicyBinding",
    }


def test_install_changes_nothing_twice_and_leaves_a_foreign_crd_alone(bare):
    crd, flag = CRD.ref("", "stacks.pulumi.com"), f"--kubeconfig={bare.site.cluster.kubeconfig}"
    assert {line.split()[-1] for line in ebbtide("install", flag).stdout.splitlines()} == {"unchanged"}
    theirs = bare.kube.patch(crd, {"metadata": {"labels": {names.MANAGED_BY: "Helm"}}})
    try:
        assert "left alone" in ebbtide("install", flag).stdout.splitlines()[0]
        assert bare.kube.get(crd) == theirs
    finally:
        bare.kube.patch(crd, {"metadata": {"labels": {names.MANAGED_BY: "ebbtide"}}})


def test_the_manifests_apply_over_an_install_without_a_conflict(bare, programs):
    kubectl = [programs / "kubectl", f"--kubeconfig={bare.site.cluster.kubeconfig}", f"--cache-dir={bare.folder}"]
    crds = Path(__file__).parents[2] / "infra/crds"
    assert (
        subprocess.run([*kubectl, "apply", "--server-side", "--dry-run=server", "-k", crds], check=False).returncode
        == 0
    )


def test_a_dead_letter_can_be_read_redriven_and_purged(bare, keep):
    url, port = f"sqlite:///{bare.folder}/markers.db", free_port()

    def queue(*args):
        return json.loads(ebbtide("queue", *args, f"--queue={url}", "-o", "json").stdout)

    open_queue(url).put(Wake("stack", bare.namespace, "app").event())
    keep(started(bare.folder, "pump", f"--queue={url}", f"--sink=http://127.0.0.1:{port}", "--max-attempts=1"))
    (dead,) = bare.until(lambda: queue("list")["dead"])
    assert (dead["event"]["data"]["name"], "no answer from the sink" in dead["error"]) == ("app", True)

    server = keep(serving(bare.site.account, bare.folder, "--no-watch", "--sweep-interval=1h", f"--port={port}"))
    bare.until(lambda: server.metric("ebbtide_events_total"))
    bare.stack()
    assert queue("redrive") == {"redriven": 1}
    bare.until(lambda: bare.get(STACK).get("status"))

    open_queue(url).put(Wake("stack", bare.namespace, "later").event(), 3600)
    assert (queue("purge"), queue("purge", "--pending")) == ({"purged": 0}, {"purged": 1})
