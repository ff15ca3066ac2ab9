"""The zip alone, under the real runtime client, with moto's SQS and the real API server."""

import base64
import json
import subprocess
import time
from contextlib import ExitStack
from importlib.util import cache_from_source
from pathlib import Path

import pytest

from ebbtide.dev.node import LocalNode
from ebbtide.dev.simulated import Use
from ebbtide.hosts.loops import running
from ebbtide.kube.kinds import CLUSTER_ROLE, CONFIG_MAP, POD
from ebbtide.kube.objects import dig
from ebbtide.resources import names
from ebbtide.resources.kinds import CHECKPOINT, CLEANUP_POLICY, WORKSPACE
from ebbtide.runtime import hints
from scripts import build_lambda
from tests.hosts.aws import template
from tests.hosts.aws.deployment import Deployment
from tests.install.work import GIB, OVERSIZED, open_node, open_shop, publish_a_late_program
from tests.support.aws import moto
from tests.support.lambda_runtime import TICK, Bundle, Function, receive, url_request
from tests.support.litter import SEE_ALL, left, litter, make_pod, policy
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


def review_of(spec):
    pod = POD.new({"name": "app"}, spec=spec)
    request = {"uid": "1", "kind": {"group": "", "version": "v1", "kind": "Pod"}, "operation": "CREATE", "object": pod}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def modules_after_importing(bundle, module):
    code = f"import sys, {module}; print(*sys.modules)"
    return subprocess.check_output([*bundle.python, "-c", code], env=bundle.env, text=True).split()


def allow_cleanup_of_config_maps(world, keep):
    metadata = {"name": world.namespace, "labels": {"ebbtide.dev/aggregate-to-cleanup": "true"}}
    rules = [
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "delete"]},
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "get"]},
        SEE_ALL,
    ]
    world.kube.create(CLUSTER_ROLE, CLUSTER_ROLE.new(metadata, rules=rules))
    keep(ExitStack()).callback(world.delete, CLUSTER_ROLE, world.namespace)
    world.until(
        lambda: any(r.get("aggregationRule") and rules[0] in (r["rules"] or ()) for r in world.kube.items(CLUSTER_ROLE))
    )


def test_a_stack_runs_once_and_is_reclaimed(bare, deployment):
    deployment.enter_context(running(LocalNode(bare.kube, bare.folder / "pods", disposable=True).run))
    # With a cap, the run needs a marker that has no namespace.
    stack = deployment.add("stack", EBBTIDE_MAX_RUNS="9", EBBTIDE_HOME_NAMESPACE=bare.namespace)
    workspace = deployment.add("workspace")
    deployment.connect()
    bare.stack(commit=None, branch="main", workspaceReclaimPolicy="Delete")
    bare.condition("WorkspaceReclaimed", "Reclaimed")
    bare.until(lambda: not bare.pod())
    assert bare.runs() == ["one"]
    assert bare.get(CONFIG_MAP, names.SLOT_TABLE)
    assert set(outcomes(stack)) == set(outcomes(workspace)) == {"response"}
    assert deployment.depth("stack", "-dead") == deployment.depth("workspace", "-dead") == 0


@pytest.mark.long
def test_a_vpa_gets_a_recommendation_a_full_node_an_eviction_and_a_stack_its_late_program(bare, deployment):
    functions = [deployment.add(controller) for controller in ("sizing", "scratch", "stack")]
    with open_shop(bare) as shop, deployment.polling(), deployment.forwarding():
        shop.ask_for_sizing()
        shop.await_recommendation()
        shop.ask_for_eviction()
        shop.await_eviction()
        publish_a_late_program(bare)
        before = bare.get(CHECKPOINT, "shop")["spec"]
        shop.node.report(time.time() + 1, [Use(900, GIB)] * len(shop.node.pods()))
        functions[0].invoke(TICK)
        bare.until(lambda: bare.get(CHECKPOINT, "shop")["spec"] != before)
    assert {outcome for function in functions for outcome in outcomes(function)} == {"response"}
    assert [deployment.depth(controller, "-dead") for controller in deployment.queues] == [0, 0, 0]


def test_the_url_of_the_scratch_webhook_refuses_a_pod_that_no_node_can_hold(bare, deployment):
    request = url_request("/admit/scratch", review_of(OVERSIZED))
    with open_node(bare):
        webhook = deployment.add("webhook")
        # While a cold function has yet to read the nodes, it refuses nothing.
        refusal = until(lambda: json.loads(webhook.invoke(request).answer["body"])["response"].get("status"))
    assert "the largest node, simulated, has 8Gi" in refusal["message"]


def test_the_schedule_finds_a_stack_whose_event_was_lost(bare, deployment):
    stack = deployment.add("stack")
    bare.stack()
    assert stack.invoke(TICK).outcome == "response"
    assert stack.invoke(receive(deployment.sqs, deployment.queues["stack"])).answer == {"batchItemFailures": []}
    assert bare.get(WORKSPACE)


@pytest.mark.long
def test_a_long_pass_outlasts_an_invocation_that_is_killed_at_its_deadline(bare, deployment, keep):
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
    review = review_of({"containers": [{"name": "main", "image": "i"}]})
    with Function(bundle, template.FUNCTIONS["defaults"]["handler"], {}, tmp_path / "log") as function:
        answer = function.invoke(url_request("/admit", review)).answer
    (change,) = json.loads(base64.b64decode(json.loads(answer["body"])["response"]["patch"]))
    assert change["value"] == {"requests": {"cpu": "100m", "memory": "64Mi"}}


@pytest.mark.parametrize("controller", sorted({each["handler"].split(".")[-2] for each in template.FUNCTIONS.values()}))
def test_a_handler_imports_only_its_own_controller(bundle, controller):
    modules = modules_after_importing(bundle, f"ebbtide.hosts.aws.{controller}")
    assert {name.split(".")[2] for name in modules if name.startswith("ebbtide.controllers.")} == {controller} - {
        "push"
    }


def test_the_zip_has_what_git_over_ssh_imports_later(bundle):
    assert "paramiko" in modules_after_importing(bundle, "ebbtide.git.ssh")


def test_the_zip_has_nothing_of_the_command_line_or_the_other_hosts(bundle):
    unwanted = ["flask", "click", "rattler", "psycopg", "ebbtide/cli", "ebbtide/dev", "ebbtide/agent"]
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
