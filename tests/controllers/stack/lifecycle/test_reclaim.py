"""A workspace is retained or reclaimed, and state is never lost with it."""

import gzip
import json
import subprocess
import time
from contextlib import suppress

import pytest

from ebbtide.common.times import parse_time
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import ROLE, SECRET, SERVICE, SERVICE_ACCOUNT, STATEFUL_SET
from ebbtide.kube.objects import dig, is_deleting, secret_data
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE
from tests.support.waiting import stays

STATE = names.state_secret("app", "dev")
LOCAL_BACKEND = 'terraform {\n  backend "local" {}\n}\n'


def test_retain_keeps_a_burstable_pod_and_says_what_ran(live):
    live.stack()
    status = live.ended()
    live.condition("WorkspaceReclaimed", "Retained")
    assert status["lastUpdate"]["lastSuccessfulCommit"] == live.commit
    assert status["outputs"]["word"] == "one"
    assert live.runs() == ["one"]
    assert live.pod()["spec"]["containers"][0]["resources"] == {"requests": {"cpu": "100m", "memory": "64Mi"}}
    assert live.pod()["status"]["qosClass"] == "Burstable"
    live.until(lambda: {"StackUpdateDetected", "StackCreated"} <= live.reasons())


def test_delete_leaves_nothing_idle_and_the_next_run_has_the_same_state(live):
    live.stack(workspaceReclaimPolicy="Delete")
    first = live.ended()["outputs"]["id"]
    live.condition("WorkspaceReclaimed", "Reclaimed")
    live.until(lambda: not any(map(live.all, (WORKSPACE, STATEFUL_SET, SERVICE, ROLE))) and not live.pod())
    assert "Apply complete!" in live.cli("logs", "app").stdout
    live.ask_for_run("again")
    assert live.ended()["outputs"]["id"] == first
    assert live.runs() == ["one", "one"]


@pytest.mark.long
def test_a_failed_run_keeps_its_workspace_until_one_succeeds(live):
    live.switch("fail", True)
    live.stack(workspaceReclaimPolicy="Delete", retryMaxBackoffDurationSeconds=None)
    assert "local-exec provisioner error" in live.ended("failed")["lastUpdate"]["message"]
    live.condition("WorkspaceReclaimed", "KeptForDebugging")
    stays(lambda: live.get(WORKSPACE) and live.pod())
    live.switch("fail", False)
    live.ended()
    live.gone(WORKSPACE)


def test_retain_for_keeps_the_workspace_warm_and_then_reclaims_it(live):
    live.stack(annotations={names.RETAIN_FOR: "1h"})
    ended = parse_time(live.ended()["lastUpdate"]["lastResyncTime"])
    live.condition("WorkspaceReclaimed", "KeptWarm")
    warm = int(time.time() - ended) + 4
    live.annotate(names.RETAIN_FOR, f"{warm}s")
    live.gone(WORKSPACE)
    assert time.time() >= ended + warm
    assert live.runs() == ["one"]


def finish_cascade(live):
    """No child blocks its owner's deletion, so it is a race which of them the garbage collector reaches."""
    live.delete(WORKSPACE)
    for kind in (SERVICE_ACCOUNT, ROLE, STATEFUL_SET):
        if dig(live.get(kind, "app-workspace"), "metadata", "ownerReferences"):
            with suppress(ApiError):
                live.delete(kind, "app-workspace")


@pytest.mark.parametrize("propagation", ["Background", "Foreground"])
def test_a_run_in_progress_outlasts_the_deletion_of_its_stack(live, propagation):
    live.switch("hold", True)
    live.stack()
    live.until(live.runs)
    live.delete(STACK, propagation=propagation)
    if propagation == "Background":
        stays(lambda: live.get(STACK) and live.pod())
    else:
        finish_cascade(live)
        live.until(lambda: is_deleting(live.get(ROLE, "app-workspace")) and is_deleting(live.pod()))
    # Its token would end a minute later, and an engine may take ten to stop.
    assert not is_deleting(live.get(SERVICE_ACCOUNT, "app-workspace"))
    live.switch("hold", False)
    live.gone(STACK)
    live.gone(SERVICE_ACCOUNT, "app-workspace")
    live.until(lambda: not live.all(WORKSPACE) and not live.all(UPDATE) and not live.pod())
    state = json.loads(gzip.decompress(secret_data(live.get(SECRET, STATE))["tfstate"]))
    assert "lasting" in {resource["name"] for resource in state["resources"]}


def test_a_workspace_with_a_run_in_progress_is_not_reclaimed(live):
    live.stack()
    live.ended()
    live.switch("hold", True)
    live.create(UPDATE, "by-hand", spec={"workspaceName": "app", "stackName": "dev", "type": "up"})
    live.until(lambda: len(live.runs()) == 2)
    live.annotate(names.RETAIN_FOR, "0")
    live.condition("WorkspaceReclaimed", "InUse")
    stays(lambda: "deletionTimestamp" not in live.get(WORKSPACE)["metadata"])
    live.switch("hold", False)
    live.gone(WORKSPACE)


def test_state_outlives_the_stack_and_plain_opentofu_opens_it(live, programs):
    live.stack(workspaceReclaimPolicy="Delete")
    first = live.ended()["outputs"]["id"]
    live.delete(STACK)
    live.gone(STACK)
    live.until(lambda: [secret["metadata"]["name"] for secret in live.all(SECRET)] == [STATE, f"{STATE}.history"])

    backend = {
        "secret_suffix": names.state_suffix("app", "dev"),
        "namespace": live.namespace,
        "config_path": str(live.site.cluster.kubeconfig),
    }
    (live.folder / "main.tf.json").write_text(json.dumps({"terraform": {"backend": {"kubernetes": backend}}}))
    subprocess.run([programs / "tofu", "init"], cwd=live.folder, env={}, check=True)
    assert (
        subprocess.check_output([programs / "tofu", "output", "-raw", "id"], cwd=live.folder, env={}).decode() == first
    )

    live.stack()
    assert live.ended()["outputs"]["id"] == first


def test_a_project_may_take_and_drop_a_local_backend_and_keeps_its_state(live):
    live.stack()
    first = live.ended()["outputs"]["id"]
    for backend in (LOCAL_BACKEND, None):
        live.patch(STACK, spec={"commit": live.repository.commit({"backend.tf": backend})})
        assert live.ended()["outputs"]["id"] == first


def test_state_that_the_cluster_refuses_keeps_its_pod(live):
    live.switch("hold", True)
    live.stack(workspaceReclaimPolicy="Delete", retryMaxBackoffDurationSeconds=None)
    live.until(live.runs)
    live.patch(SECRET, STATE, immutable=True)
    live.switch("hold", False)
    assert "do not delete the pod" in live.condition("Reconciling", "StateNotSaved").message
    pod = live.pod()["metadata"]["uid"]
    live.patch(STACK, spec={"workspaceTemplate": {"spec": {"image": "another"}}})
    assert "only copy of the state" in live.condition("Stalled", "StateAtRisk").message
    stays(lambda: live.pod()["metadata"]["uid"] == pod)
