"""A cluster as the Pulumi operator leaves it."""

import json
import time

import pytest

from ebbtide.common.times import format_time
from ebbtide.kube.kinds import SERVICE, STATEFUL_SET
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView
from tests.support.waiting import stays

KINDS = (WORKSPACE, STATEFUL_SET, SERVICE)


def true(type_, reason):
    at = format_time(time.time())
    return {"type": type_, "status": "True", "reason": reason, "message": "", "lastTransitionTime": at}


def put(world, kind, name, owner, labels, spec, status=None, **metadata):
    """By server-side apply under the operator's name, which then owns each field."""
    ref, query = kind.ref(world.namespace, name), {"fieldManager": "pulumi-kubernetes-operator"}
    body = kind.new({"name": name, "labels": labels, "ownerReferences": owner} | metadata, spec=spec)
    made = world.kube.request("PATCH", ref.path, body, query=query, content_type="application/apply-patch+yaml")
    return world.kube.set_status(ref, made, status) if status else made


def operators_workspace(world, name, owner=(), **spec):
    ready = {"observedGeneration": 1, "conditions": [true("Ready", "Succeeded")]}
    spec |= (
        {"podTemplate": {"spec": {"containers": [{"name": "pulumi", "args": ["--the-operators"]}]}}} if owner else {}
    )
    spec["git"] = {"url": world.repository.url, "ref": world.commit}
    workspace = put(world, WORKSPACE, name, list(owner), {names.STACK_LABEL: name} if owner else {}, spec, ready)
    child, parent = name + names.CHILD_SUFFIX, [WORKSPACE.owner_reference(workspace)]
    labels = {"auto.pulumi.com/component": "workspace", names.WORKSPACE_LABEL: name}
    pod = {
        "initContainers": [{"name": "fetch", "image": "operator"}],
        "containers": [{"name": "pulumi", "image": "pulumi"}],
    }
    template = {"metadata": {"labels": labels}, "spec": pod}
    # With no replica, as the local node could not run the operator's agent.
    stateful_set = {"replicas": 0, "serviceName": child, "selector": {"matchLabels": labels}, "template": template}
    put(world, STATEFUL_SET, child, parent, labels, stateful_set)
    put(world, SERVICE, child, parent, labels, {"clusterIP": "None", "ports": [{"name": "grpc", "port": 50051}]})
    return workspace


def operators_stack(world, name="app", status=None, **spec):
    """It follows an annotated tag, of which the operator records the tag's id and not the commit's."""
    if not world.repository.git("tag"):
        world.repository.git("tag", "--message=Release", "v1", world.commit)
    world.stack(name, commit=None, branch="v1", destroyOnFinalize=True, **spec)
    stack = world.patch(STACK, name, metadata={"finalizers": [names.STACK_FINALIZER]})
    last = {"name": f"{name}-19a", "generation": 1, "type": "up", "state": "succeeded", "failures": 0}
    last |= dict.fromkeys(["lastAttemptedCommit", "lastSuccessfulCommit"], world.repository.git("rev-parse", "v1"))
    synced = {
        "observedGeneration": 1,
        "conditions": [true("Ready", "ProcessingCompleted")],
        "lastUpdate": last | {"lastResyncTime": format_time(time.time() - 3600)},
        "outputs": {"kept": 1},
    }
    stack = world.kube.set_status(STACK.ref_to(stack), stack, synced | (status or {}))
    return stack, operators_workspace(world, name, [STACK.owner_reference(stack)])


def versions(world):
    return {
        (kind, obj["metadata"]["uid"], obj["metadata"].get("generation")) for kind in KINDS for obj in world.all(kind)
    }


def is_ours_alone(world, name):
    pod = world.get(STATEFUL_SET, name + names.CHILD_SUFFIX)["spec"]["template"]["spec"]
    return "operator" not in str(pod) and world.get(SERVICE, name + names.CHILD_SUFFIX) is None


def test_a_synced_stack_is_left_as_it_is_until_it_needs_a_run_and_its_finalizer_is_honoured(bare, serve):
    operators_stack(bare)
    before = versions(bare)
    serve("--sweep-interval=1")
    bare.condition("WorkspaceReclaimed", "Retained")
    stays(lambda: versions(bare) == before and not bare.all(UPDATE))
    assert bare.get(STACK)["status"]["outputs"] == {"kept": 1}
    bare.ask_for_run("again")
    bare.ended()
    assert is_ours_alone(bare, "app")
    bare.delete(STACK)
    bare.gone(STACK)
    assert bare.runs() == ["one", "destroyed"]


@pytest.mark.long
def test_a_run_that_the_operator_began_is_retried_and_a_standalone_workspace_gets_our_pod(bare, serve):
    current = {"currentUpdate": {"name": "app-19b", "generation": 1, "commit": bare.commit}}
    stack, workspace = operators_stack(bare, status=current)
    owners = [WORKSPACE.owner_reference(workspace), STACK.owner_reference(stack, controller=False)]
    spec, begun = {"workspaceName": "app", "stackName": "dev", "type": "up"}, [true("Progressing", "Progressing")]
    put(bare, UPDATE, "app-19b", owners, {}, spec, {"conditions": begun}, finalizers=[names.STACK_FINALIZER])
    config = [{"key": "folder", "value": str(bare.folder)}, {"key": "word", "value": "alone"}]
    alone = operators_workspace(bare, "alone", stacks=[{"name": "dev", "config": config}])
    serve("--sweep-interval=1")
    bare.create(UPDATE, "by-hand", spec=spec | {"workspaceName": "alone"})
    bare.until(lambda: sorted(bare.runs()) == ["alone", "one"])
    assert UpdateView(bare.get(UPDATE, "app-19b")).outcome == runs.ABORTED
    assert bare.get(WORKSPACE, "alone")["metadata"]["uid"] == alone["metadata"]["uid"]
    assert is_ours_alone(bare, "alone")


def test_a_forecast_says_what_would_happen_and_writes_nothing(bare):
    operators_stack(bare, "synced")
    operators_stack(bare, "reclaimed", workspaceReclaimPolicy="Delete")
    operators_stack(bare, "two-sources", programRef={"name": "p"})
    bare.stack("new")
    before = bare.all(STACK), versions(bare)
    rows = json.loads(bare.cli("forecast", "-o", "json").stdout)["stacks"]
    assert {row["name"]: row["would"] for row in rows} == {
        "synced": "do nothing",
        "reclaimed": "reclaim the workspace",
        "two-sources": "stall",
        "new": "run",
    }
    assert (bare.all(STACK), versions(bare)) == before
