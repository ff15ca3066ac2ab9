"""The zip alone, under the real runtime client, with moto's SQS and the real API server."""

import base64
import json
import subprocess
from contextlib import ExitStack
from importlib.util import cache_from_source
from pathlib import Path

import pytest

from ebbtide.api.kinds import CLEANUP_POLICY, CLUSTER_ROLE, CONFIG_MAP, POD, WORKSPACE
from ebbtide.api.objects import dig
from ebbtide.hosts.loops import running
from ebbtide.local.node import LocalNode
from ebbtide.runtime import hints
from scripts import build_lambda
from tests.aws import template
from tests.aws.deployment import Deployment
from tests.support.aws import moto
from tests.support.lambda_runtime import TICK, Bundle, Function, receive, url_request
from tests.support.litter import left, litter, make_pod, policy
from tests.support.proxy import Answer, Proxy
from tests.support.waiting import until


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    return Bundle(tmp_path_factory.mktemp("lambda"))


@pytest.fixture
def deployment(bundle, bare):
    with moto() as aws, Deployment(bundle, aws, bare) as deployment:
        yield deployment
        print(deployment.logs())


def outcomes(function):
    return [invocation.outcome for invocation in function.invocations]


def modules_after_importing(bundle, module):
    code = f"import sys, {module}; print(*sys.modules)"
    return subprocess.check_output([*bundle.python, "-c", code], env=bundle.env, text=True).split()


def allow_cleanup_of_config_maps(world, keep):
    metadata = {"name": world.namespace, "labels": {"ebbtide.dev/aggregate-to-cleanup": "true"}}
    rules = [
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "delete"]},
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "get"]},
    ]
    world.kube.create(CLUSTER_ROLE, CLUSTER_ROLE.new(metadata, rules=rules))
    keep(ExitStack()).callback(world.delete, CLUSTER_ROLE, world.namespace)
    world.until(
        lambda: any(r.get("aggregationRule") and rules[0] in (r["rules"] or ()) for r in world.kube.items(CLUSTER_ROLE))
    )


def test_a_stack_runs_once_and_is_reclaimed(bare, deployment):
    deployment.enter_context(running(LocalNode(bare.kube, bare.folder / "pods", disposable=True).run))
    stack, workspace = deployment.add("stack"), deployment.add("workspace")
    deployment.connect()
    bare.stack(commit=None, branch="main", workspaceReclaimPolicy="Delete")
    bare.condition("WorkspaceReclaimed", "Reclaimed")
    bare.until(lambda: not bare.pod())
    assert bare.runs() == ["one"]
    assert set(outcomes(stack)) == set(outcomes(workspace)) == {"response"}
    assert deployment.depth("stack", "-dead") == deployment.depth("workspace", "-dead") == 0


def test_the_schedule_finds_a_stack_whose_event_was_lost(bare, deployment):
    stack = deployment.add("stack")
    bare.stack()
    assert stack.invoke(TICK).outcome == "response"
    assert stack.invoke(receive(deployment.sqs, deployment.queues["stack"])).answer == {"batchItemFailures": []}
    assert bare.get(WORKSPACE)


def test_a_long_sweep_outlasts_an_invocation_that_is_killed_at_its_deadline(bare, deployment, keep):
    allow_cleanup_of_config_maps(bare, keep)
    living = litter(bare, 48, CONFIG_MAP)[::8]
    for name in living:
        make_pod(bare, name)
    proxy = keep(Proxy(bare.site.cluster, bare.folder / "proxied", bare.site.token_of("ebbtide-cleanup")))
    short = {"EBBTIDE_CLEANUP_PAGES": "1", "EBBTIDE_CLEANUP_TIME": "1", "EBBTIDE_CLEANUP_LEASE": "9"}
    cleanup = deployment.add("cleanup", proxy.kubeconfig, timeout=8, **short)
    hung = []

    def hang(request):
        hung.append(len(cleanup.invocations))
        until(lambda: len(cleanup.invocations) > hung[0])
        return Answer(500)

    proxy.once(lambda request: request.method == "DELETE" and request.path.endswith("/o21"), hang)
    deployment.connect()
    bare.kube.create(CLEANUP_POLICY, policy(bare, pageSize=2, interval="1h"))
    last = bare.until(lambda: dig(bare.get(CLEANUP_POLICY, bare.namespace), "status", "lastSweep"))

    assert (left(bare), last["scanned"]) == (living, 48)
    assert outcomes(cleanup)[hung[0]] == "timeout"
    markers = [json.loads(record["body"]) for each in cleanup.invocations for record in each.event["Records"]]
    assert len({marker["data"]["progress"]["step"] for marker in markers if marker["type"] == hints.RESUME}) > 20
    assert deployment.depth("cleanup", "-dead") == 0


def test_the_function_url_fills_in_requests_with_no_credentials(bundle, tmp_path):
    pod = POD.new({"name": "app"}, spec={"containers": [{"name": "main", "image": "i"}]})
    request = {"uid": "1", "kind": {"group": "", "version": "v1", "kind": "Pod"}, "operation": "CREATE", "object": pod}
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    with Function(bundle, template.FUNCTIONS["defaults"]["handler"], {}, tmp_path / "log") as function:
        answer = function.invoke(url_request("/admit", review)).answer
    (change,) = json.loads(base64.b64decode(json.loads(answer["body"])["response"]["patch"]))
    assert change["value"] == {"requests": {"cpu": "100m", "memory": "64Mi"}}


@pytest.mark.parametrize("concern", template.FUNCTIONS)
def test_a_handler_imports_only_its_own_concern(bundle, concern):
    modules = modules_after_importing(bundle, template.FUNCTIONS[concern]["handler"].rpartition(".")[0])
    assert {name.split(".")[2] for name in modules if name.startswith("ebbtide.concerns.")} == {concern} - {"push"}


def test_the_zip_has_what_git_over_ssh_imports_later(bundle):
    assert "paramiko" in modules_after_importing(bundle, "ebbtide.runtime.git.ssh")


def test_the_zip_has_nothing_of_the_command_line_or_the_other_hosts(bundle):
    unwanted = ["flask", "click", "rattler", "psycopg", "ebbtide/cli", "ebbtide/local", "ebbtide/agent"]
    assert [name for name in unwanted if (bundle.task / name).exists()] == []


def test_every_module_has_bytecode_that_does_not_depend_on_file_times(bundle):
    unchecked_hash = b"\1\0\0\0"
    flags = {Path(cache_from_source(path)).read_bytes()[4:8] for path in bundle.task.rglob("*.py")}
    assert flags == {unchecked_hash}


@pytest.mark.parametrize("limit", ["MAX_ZIPPED", "MAX_UNPACKED"])
def test_a_zip_beyond_a_limit_fails_the_build_and_is_not_left_to_deploy(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(build_lambda, limit, 10)
    (tmp_path / "module.py").write_text("x = 'eleven bytes'")
    with pytest.raises(SystemExit, match="Lambda takes"):
        build_lambda.pack(tmp_path, tmp_path.with_suffix(".zip"))
    assert not tmp_path.with_suffix(".zip").exists()
