"""Pages, expired tokens, and objects that change while a pass looks at them."""

import json
import subprocess

import pytest

from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.controllers.cleanup.passes.walk import _next_size
from ebbtide.dev.cluster import Cluster
from ebbtide.kube.kinds import CONFIG_MAP, POD
from tests.support.litter import ENDPOINT, Stepper, define, gc, left, litter, make_pod, policy
from tests.support.proxy import Answer, Proxy
from tests.support.world import TIDY, Site, World


def lists(proxy, plural):
    return [request for request in proxy.requests if request.path.endswith(f"/{plural}")]


@pytest.mark.long
def test_after_a_real_compaction_the_pass_goes_on_from_the_token_in_the_410(programs, tmp_path):
    (folder := tmp_path / "cluster").mkdir()
    # With its cache on, the API server might still have the snapshot.
    cluster = Cluster(folder, programs, TIDY | {"kube-apiserver": ["--watch-cache=false"]})

    def etcdctl(*args):
        argv = [programs / "etcdctl", "--endpoints=unix://etcd:0", *args]
        return subprocess.check_output(argv, cwd=folder, env={"ETCD_UNSUPPORTED_ARCH": "arm64"})

    with cluster.running() as admin, Proxy(cluster, tmp_path / "config", cluster.token) as proxy:
        world = World(Site(cluster, admin), "compacted", None, tmp_path)
        litter(world, 6)
        stepper = Stepper(world, proxy.kubeconfig)
        stepper.start_deleting(pageSize=2, dryRun=True)
        proxy.requests.clear()
        stepper.step()
        make_pod(world, "newer-than-the-snapshot")
        etcdctl("compact", "--physical", str(json.loads(etcdctl("get", "x", "-wjson"))["header"]["revision"]))
        last = stepper.finish()
    assert [request.status for request in lists(proxy, "configmaps") if request.query["limit"] == "2"] == [
        200,
        410,
        200,
        200,
    ]
    assert (last["scanned"], len(set(last["examples"])), last.get("problems")) == (6, 6, None)


@pytest.mark.parametrize(("expiries", "code"), [(3, 0), (99, 1)])
def test_a_410_without_a_token_restarts_a_bounded_number_of_times(bare, proxy, expiries, code):
    litter(bare, 4)
    answers = iter([Answer(410, {"message": "too old"})] * expiries)
    proxy.intercept = lambda request: next(answers, None) if "continue" in request.query else None
    report = gc(bare, policy(bare, pageSize=2, when={"olderThan": "1h"}), config=proxy.kubeconfig, code=code)
    assert sum("continue" not in request.query for request in lists(proxy, "configmaps")) == 4
    assert ("too old" in report["stderr"]) == bool(code)


def test_an_empty_page_with_a_token_is_not_the_end(bare, proxy):
    litter(bare, 4)
    first = bare.kube.page(CONFIG_MAP, bare.namespace, limit=1)
    empty = Answer(200, first | {"items": []})
    proxy.intercept = lambda r: empty if r.path.endswith("/configmaps") and "resourceVersion" in r.query else None
    assert gc(bare, policy(bare), config=proxy.kubeconfig)["deleted"] == 3


def test_an_endpoint_stays_while_a_pod_has_its_owners_name_whatever_the_uid(bare, proxy):
    define(bare.kube, ENDPOINT)
    # The stale reference is put in by the proxy, or Kubernetes' own collector would race with the pass.
    pod = make_pod(bare, "web")
    page = {"metadata": {}, "items": [bare.create(ENDPOINT, "endpoint")]}
    page["items"][0]["metadata"]["ownerReferences"] = [POD.owner_reference(pod) | {"uid": "of-an-earlier-pod"}]
    proxy.intercept = lambda request: Answer(200, page) if request.path.endswith("/ciliumendpoints") else None
    endpoints = policy(bare, target={"apiVersion": "cilium.io/v2", "kind": "CiliumEndpoint"})
    assert gc(bare, endpoints, config=proxy.kubeconfig)["skipped"] == {"OwnerExists": 1}
    bare.delete(POD, "web")
    assert gc(bare, endpoints, config=proxy.kubeconfig)["deleted"] == 1


@pytest.mark.parametrize("change", ["replaced", "annotated", "deleted"])
def test_an_object_that_changes_between_the_list_and_the_delete_is_spared_and_counted(bare, proxy, change):
    litter(bare, 3)

    def interfere(request):
        if change == "annotated":
            bare.patch(CONFIG_MAP, "o00", metadata={"annotations": {"ebbtide.dev/keep": "true"}})
        else:
            bare.delete(CONFIG_MAP, "o00")
        if change == "replaced":
            bare.create(CONFIG_MAP, "o00")

    hit = proxy.once(lambda request: request.method == "DELETE", interfere)
    report = gc(bare, policy(bare), config=proxy.kubeconfig)
    assert json.loads(hit[0].body)["preconditions"].keys() == {"uid", "resourceVersion"}
    expected = ({"AlreadyGone": 1}, []) if change == "deleted" else ({"Changed": 1}, ["o00"])
    assert (report["skipped"], left(bare)) == expected
    assert report["deleted"] == 2


def test_an_owner_that_appears_after_the_bulk_look_up_saves_its_object(bare, proxy):
    litter(bare, 3)
    proxy.once(lambda request: request.method == "DELETE", lambda _: make_pod(bare, "o02") and None)
    assert gc(bare, policy(bare), config=proxy.kubeconfig)["skipped"] == {"OwnerExists": 1}
    assert left(bare) == ["o02"]


@pytest.mark.parametrize("answer", [Answer(404), Answer(500), Answer(403)])
def test_an_owner_that_cannot_be_read_is_not_taken_for_gone(bare, proxy, answer):
    litter(bare, 2)
    proxy.intercept = lambda request: answer if request.path.endswith("/pods/o00") else None
    assert gc(bare, policy(bare), config=proxy.kubeconfig, code=1)["failed"] == 1
    assert left(bare) == ["o00"]


def test_owners_that_may_not_be_listed_in_one_namespace_stop_no_other(bare, proxy):
    for namespace, name in (("default", "a"), ("default", "b"), (bare.namespace, "c")):
        bare.create(CONFIG_MAP, bare.namespace + name, {"namespace": namespace, "labels": {"of": bare.namespace}})
    proxy.intercept = lambda request: Answer(403) if request.path == POD.path("default") else None
    everywhere = policy(bare, target={"namespaces": ["*"], "labelSelector": f"of={bare.namespace}"})
    report = gc(bare, everywhere, config=proxy.kubeconfig, code=1)
    refused = [request for request in proxy.requests if request.status == 403]  # Once to count, and once to delete.
    assert (report["skipped"], report["deleted"], len(refused)) == ({"Forbidden": 2}, 1, 2)


def test_keep_last_never_deletes_the_last_one_left(bare, proxy):
    for number in range(4):
        bare.create(CONFIG_MAP, f"o{number}", {"labels": {"app": "a"}})
    proxy.once(lambda request: request.method == "DELETE", lambda _: bare.delete(CONFIG_MAP, "o3"))
    gc(bare, policy(bare, when={"orphanOf": None, "keepLast": {"count": 1, "byLabel": "app"}}), config=proxy.kubeconfig)
    assert left(bare) == ["o1", "o2"]


def test_one_failing_delete_does_not_stop_the_rest(bare, proxy):
    litter(bare, 3)
    proxy.once(lambda request: request.method == "DELETE", lambda _: Answer(400, {"message": "a webhook said no"}))
    report = gc(bare, policy(bare, maxDeletes=2), config=proxy.kubeconfig, code=1)
    assert f"ConfigMap/{bare.namespace}/o00: a webhook said no" in report["stderr"]
    assert left(bare) == ["o00"]


def test_owners_are_listed_in_bulk_and_only_metadata_is_asked_for(bare, proxy, stepper):
    define(bare.kube, ENDPOINT)
    for name in litter(bare, 12, ENDPOINT)[1:]:
        make_pod(bare, name)
    target = {"apiVersion": ENDPOINT.api_version, "kind": ENDPOINT.name}
    stepper.start_deleting(target=target, pageSize=3, when={"expression": "starts_with(metadata.name, 'o')"})
    proxy.requests.clear()
    assert stepper.finish()["deleted"] == 1
    read = [request.path.rpartition("/")[2] for request in proxy.requests if "/pods" in request.path]
    assert read == ["pods", "pods", "o00"]  # As owners, as what might go along, and the one owner afresh.
    scanned = [each for each in lists(proxy, ENDPOINT.plural) if "fieldSelector" not in each.query]  # Less the copy.
    for request in lists(proxy, "pods") + scanned:
        assert "PartialObjectMetadataList" in request.headers["Accept"]
        assert "limit" in request.query
    assert [r.query.get("resourceVersion") for r in (scanned[0], *lists(proxy, "pods"))] == [
        "1",
        None,
        None,
    ]


def test_keep_last_counts_across_pages_and_checks_that_the_newest_still_exist(bare, proxy):
    for group in "ab":
        for number in range(4):
            bare.create(CONFIG_MAP, f"{number}-{group}", {"labels": {"app": group}})
    bare.create(CONFIG_MAP, "ungrouped")
    when = {"orphanOf": None, "keepLast": {"count": 2, "byLabel": "app"}}
    proxy.once(lambda request: request.path.endswith("-b"), lambda _: bare.delete(CONFIG_MAP, "3-b"))
    report = gc(bare, policy(bare, when=when, pageSize=3), config=proxy.kubeconfig)
    assert left(bare) == ["0-b", "1-b", "2-a", "2-b", "3-a", "ungrouped"]
    assert report["skipped"] == {"AmongNewest": 6, "NoGroup": 1}


@pytest.mark.parametrize(
    ("size", "object_bytes", "expected"), [(500, 300, 625), (4000, 330, 4437), (4000, 1000, 1488), (625, 100_000, 500)]
)
def test_pages_grow_while_they_are_small_in_bytes(size, object_bytes, expected):
    assert _next_size(size, [ObjectView({"": "x" * object_bytes}, CONFIG_MAP)] * size) == expected
