"""A namespace expires with all that is in it, and comes back."""

import time
from pathlib import Path

import pytest

from ebbtide.common.documents import read_file
from ebbtide.kube import discovery
from ebbtide.kube.kinds import CLAIM, CONFIG_MAP, JOB, NAMESPACE, POD, SECRET, SERVICE, SERVICE_ACCOUNT
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import dig, is_deleting
from ebbtide.resources import names
from ebbtide.resources.kinds import CLEANUP_POLICY, STACK, UPDATE
from tests.support.litter import ENDPOINT, define, gc, is_delete, left, make_pod, undo
from tests.support.proxy import Answer
from tests.support.world import World

EXAMPLE = Path(__file__).parents[4] / "examples/previews"
EXPIRED = {"annotations": {"janitor/expires": "2020-01-31"}}


def expire(world, *flags, **options):
    world.patch(NAMESPACE, world.namespace, metadata=EXPIRED)
    only = f"--include-namespaces={world.namespace}", "--include-resources=namespaces"
    return gc(world, "--janitor", *only, *flags, **options)


def test_a_namespace_comes_back_with_what_was_in_it_and_nothing_runs_twice(bare):
    define(bare.kube, ENDPOINT)
    owner = bare.create(ENDPOINT, "owner", spec={"a": 1})
    bare.create(CONFIG_MAP, "owned", {"ownerReferences": [ENDPOINT.owner_reference(owner, controller=False)]})
    bare.create(CONFIG_MAP, "controlled", {"ownerReferences": [ENDPOINT.owner_reference(owner)]})
    bare.secret("db", password="hunter2")
    bare.create(SERVICE, "web", spec={"ports": [{"port": 80}]})
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "volumeName": "gone"}
    bare.create(CLAIM, "data", spec=claim)
    bare.patch(CLAIM, "data", metadata={"finalizers": None})  # No controller would remove it here.
    make_pod(bare, "done", status={"phase": "Succeeded"})
    bare.patch(SERVICE_ACCOUNT, "default", imagePullSecrets=[{"name": "db"}])
    template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "i"}]}}
    job, at = bare.create(JOB, "migrate", spec={"template": template}), "2020-01-31T00:00:00Z"
    ended = [{"type": each, "status": "True", "lastTransitionTime": at} for each in ("FailureTarget", "Failed")]
    bare.kube.patch(JOB.ref_to(job), {"status": {"startTime": at, "conditions": ended}}, "status")
    bare.create(UPDATE, "teardown", spec={"workspaceName": "app", "stackName": "dev", "type": "destroy"})

    (listed,) = expire(bare, "--dry-run")["objects"]
    assert {f"Secret/{bare.namespace}/db", f"Pod/{bare.namespace}/done"} <= {
        each["object"] for each in listed["takesAlong"]
    }
    expire(bare)
    name = f"Namespace/{bare.namespace}"
    assert "still being deleted" in undo(bare, "restore", name, code=1)[0]["note"]
    bare.gone(NAMESPACE, bare.namespace)
    (entry,) = undo(bare, "history", "-n", bare.namespace)
    assert entry["dependents"] == len(listed["takesAlong"])

    notes = {each["object"].rpartition("/")[2]: each["note"] for each in undo(bare, "restore", name)}
    assert (left(bare), left(bare, SECRET), left(bare, SERVICE), left(bare, UPDATE)) == (["owned"], ["db"], ["web"], [])
    assert ENDPOINT.owner_of(bare.get(CONFIG_MAP, "owned"))["uid"] == bare.get(ENDPOINT, "owner")["metadata"]["uid"]
    assert (bare.get(JOB, "migrate")["spec"]["suspend"], len(bare.get(POD, "done")["spec"]["schedulingGates"])) == (
        True,
        1,
    )
    assert bare.get(SERVICE_ACCOUNT, "default")["imagePullSecrets"] == [{"name": "db"}]
    assert "comes back empty" in notes["data"]
    assert expire(bare)["skipped"]["KeepAnnotation"] == 1
    assert undo(bare, "restore", f"ConfigMap/{bare.namespace}/controlled")[0]["outcome"] == "restored"


def test_nothing_is_restored_into_another_namespace_of_the_same_name(bare):
    bare.secret("db", password="hunter2")
    expire(bare)
    bare.gone(NAMESPACE, bare.namespace)
    bare.kube.create(NAMESPACE, NAMESPACE.new({"name": bare.namespace}))
    assert [each["outcome"] for each in undo(bare, "restore", f"Namespace/{bare.namespace}")] == ["exists"]
    assert left(bare, SECRET) == []


@pytest.mark.parametrize(
    ("spec", "kept", "outcome"),
    [
        ({"destroyOnFinalize": True}, names.state_secret("app", "dev"), "would delete"),
        ({"destroyOnFinalize": True}, names.state_secret("app", "former"), "skipped (KeptDependent)"),
        ({"destroyOnFinalize": True}, "audit", "skipped (KeptDependent)"),
        ({}, None, "skipped (StackNotDestroyed)"),
        ({"destroyOnFinalize": True, "preview": True}, names.state_secret("app", "dev"), "skipped (KeptDependent)"),
    ],
)
def test_no_stack_is_destroyed_for_a_namespace_that_could_not_go(bare, spec, kept, outcome):
    stack = bare.stack(**spec)
    bare.kube.patch(STACK.ref_to(stack), {"status": {"lastUpdate": {"name": "app-1", "state": "succeeded"}}}, "status")
    if kept:
        bare.create(SECRET, kept, {"annotations": {names.KEEP: "true"}})
    assert expire(bare, "--dry-run")["objects"][0]["outcome"] == outcome
    expire(bare)
    assert (bare.get(STACK) is None, is_deleting(bare.get(NAMESPACE, bare.namespace))) == (
        outcome == "would delete",
        False,
    )


def test_no_stack_is_deleted_while_its_namespace_may_not_be(bare, proxy):
    bare.stack()
    proxy.intercept = lambda request: Answer(403) if is_delete(request) and "/stacks" not in request.path else None
    assert expire(bare, config=proxy.kubeconfig, code=1)["failed"] == 1
    assert bare.get(STACK)
    assert "no deletion is kept" in undo(bare, "history", "-n", bare.namespace, code=1)


def test_an_early_pass_only_finishes_what_waits_and_a_stack_that_comes_back_is_left(bare, stepper, monkeypatch):
    def next_pass(seconds):
        later = time.time() + seconds
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: later)
            stepper.tick()
        return stepper.finish()

    worlds = [World(bare.site, f"{bare.namespace}-{each}", bare.repository, bare.folder) for each in "ab"]
    for world in worlds:
        world.create(STACK, "app", spec={"stack": "dev"})
    target = {"kind": NAMESPACE.name, "namespaces": [f"{bare.namespace}-*"]}
    stepper.start(target=target, when={"orphanOf": None, "expression": "metadata.name"}, maxDeletes=1, interval="1h")
    assert stepper.finish()["skipped"].items() >= {"AwaitsDestroy": 1, "MaxDeletes": 1}.items()
    worlds[0].create(STACK, "app", spec={"stack": "dev"})
    early = next_pass(20)
    assert (early["deleted"], early["skipped"]["AwaitsDestroy"], "MaxDeletes" in early["skipped"]) == (0, 1, False)
    assert stepper.condition("Stalled").reason == "StackRecreated"
    for world in worlds:
        assert world.get(STACK)
        world.clear()


def test_the_example_destroys_a_previews_stack_then_deletes_its_namespace_and_leaks_nothing(live):
    def apply(obj):
        kind = discovery.find_kind(live.kube, obj["apiVersion"], obj["kind"])
        return kind.ref_to(live.kube.create(kind, obj))

    namespace, settings, stack = (obj for _, obj in read_file(EXAMPLE / "pr-1.yaml"))
    preview = World(live.site, "pr-1", live.repository, live.folder)
    preview.patch(NAMESPACE, "pr-1", metadata=namespace["metadata"])
    apply(settings)
    probe = {"projectRepo": live.repository.url, "branch": None, "commit": live.commit, "repoDir": None}
    apply(merge(stack, {"spec": probe | {"config": {"audience": None, "folder": str(live.folder)}}}))
    preview.ended()
    preview.patch(NAMESPACE, "pr-1", metadata={"annotations": {"janitor/ttl": "1s"}})
    (listed,) = gc(live, EXAMPLE / "policy.yaml", "--dry-run")["objects"]
    assert listed["takesAlong"][0] == {"object": "Stack/pr-1/app", "note": "is destroyed first"}

    live.switch("fail-destroy", True)
    rights, previews = (obj for _, obj in read_file(EXAMPLE / "policy.yaml"))
    made = [apply(rights), apply(merge(previews, {"spec": {"interval": "2s"}}))]
    try:
        preview.until(lambda: dig(preview.get(STACK), "status", "lastUpdate", "type") == "destroy")
        assert not is_deleting(preview.get(NAMESPACE, "pr-1"))
        assert "pr-1 goes in a later pass" in str(live.get(CLEANUP_POLICY, "previews")["status"])
        live.switch("fail-destroy", False)
        preview.gone(NAMESPACE, "pr-1")
        assert live.runs() == ["unset", "destroyed"]

        undo(live, "restore", "Namespace/pr-1")
        preview.ended()
        assert (live.runs(), left(preview)[-1]) == (["unset", "destroyed", "unset"], "settings")
    finally:
        for ref in made:
            live.kube.request("DELETE", ref.path)
        preview.clear()
