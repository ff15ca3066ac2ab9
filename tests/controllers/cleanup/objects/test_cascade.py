"""`ebbtide.dev/keep` also shields an object from the delete of what would take it along."""

import time

import pytest

from ebbtide.controllers.cleanup.objects.cascade import Cascade
from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.controllers.cleanup.rules.fallout import Fallout
from ebbtide.kube.kinds import CLUSTER_ROLE, CONFIG_MAP, CRD, NAMESPACE, ROLE, ROLE_BINDING, SECRET, Kind
from ebbtide.kube.objects import is_deleting
from ebbtide.resources import names
from tests.support.litter import SEE_ALL, Stepper, gc, left, litter
from tests.support.proxy import Answer

KEPT = {"annotations": {names.KEEP: "true"}}
WIDGET = Kind("example.invalid/v1", "Widget", "widgets")


def thing(kind, name, *owners, namespace="team", keep=None):
    metadata = {"name": name, "uid": name, "ownerReferences": [{"uid": owner} for owner in owners]}
    metadata |= {"namespace": namespace} if kind.namespaced else {}
    return ObjectView({"metadata": metadata | {"annotations": {names.KEEP: keep}}}, kind)


def owned_by(kind, owner):
    return {"ownerReferences": [kind.owner_reference(owner)]}


@pytest.mark.parametrize(
    ("objects", "held"),
    [
        ([thing(SECRET, "a"), thing(SECRET, "b", "a"), thing(SECRET, "kept", "b", keep="")], "a b"),
        ([thing(SECRET, "a"), thing(SECRET, "b"), thing(SECRET, "kept", "a", "b", keep="")], "a b"),
        ([thing(SECRET, "a", "b"), thing(SECRET, "b", "a"), thing(SECRET, "kept", "a", keep="")], "a b"),
        ([thing(SECRET, "a"), thing(SECRET, "kept", "a", keep="false")], ""),
        ([thing(SECRET, "a", "kept"), thing(SECRET, "kept", keep="")], ""),
        ([thing(NAMESPACE, "team"), thing(NAMESPACE, "other"), thing(SECRET, "kept", keep="")], "team"),
        ([thing(CLUSTER_ROLE, "a"), thing(NAMESPACE, "team", "a"), thing(SECRET, "kept", keep="")], "a team"),
        ([thing(NAMESPACE, "other"), thing(CLUSTER_ROLE, "kept", "other", keep="")], "other"),
        ([thing(CRD, "widgets.example.invalid"), thing(WIDGET, "kept", keep="")], "widgets.example.invalid"),
        (
            [thing(CRD, "widgets.example.invalid"), thing(WIDGET, "a"), thing(SECRET, "kept", "a", keep="")],
            "widgets.example.invalid a",
        ),
    ],
)
def test_what_would_take_a_kept_object_along(objects, held):
    for cascade in (Cascade.of(each, 0, is_whole_cluster=True) for each in (objects, reversed(objects))):
        assert [obj.name for obj in objects if Fallout(cascade.going_with(obj)).obstacle()] == held.split()


def test_an_expired_namespace_stays_while_it_holds_a_kept_object(bare):
    bare.patch(NAMESPACE, bare.namespace, metadata={"annotations": {"janitor/expires": "2020-01-31"}})
    bare.create(SECRET, "state", KEPT)
    flags = ["--janitor", f"--include-namespaces={bare.namespace}", "--include-resources=namespaces"]
    dry, real = gc(bare, *flags, "--dry-run"), gc(bare, *flags)
    assert dry["objects"] == real["objects"]
    reason = f"Secret/{bare.namespace}/state has ebbtide.dev/keep, and would go with it"
    assert real["objects"] == [
        {"object": f"Namespace/{bare.namespace}", "outcome": "skipped (KeptDependent)", "reason": reason}
    ]
    assert not is_deleting(bare.get(NAMESPACE, bare.namespace))
    bare.delete(SECRET, "state")
    assert gc(bare, *flags)["deleted"] == 1


def test_an_owner_stays_for_a_kept_object_further_down_and_the_status_names_it(bare, stepper):
    held, free = (bare.create(CONFIG_MAP, name) for name in ("held", "free"))
    between = bare.create(ROLE, "between", owned_by(CONFIG_MAP, held))
    bare.create(SECRET, "kept", KEPT | owned_by(ROLE, between))
    bare.create(SECRET, "plain", owned_by(CONFIG_MAP, free))
    stepper.start()
    assert (stepper.finish()["skipped"], left(bare)) == ({"KeptDependent": 1}, ["held"])
    assert f"/held: Secret/{bare.namespace}/kept has ebbtide.dev/keep" in stepper.condition("Ready").message
    bare.gone(SECRET, "plain")


def test_an_object_that_becomes_kept_during_the_pass_saves_its_owner(bare, proxy, stepper):
    litter(bare, 2)
    bare.create(SECRET, "late", owned_by(CONFIG_MAP, bare.get(CONFIG_MAP, "o01")))
    stepper.start_deleting(pageSize=1)
    stepper.step()
    bare.patch(SECRET, "late", metadata=KEPT)
    time.sleep(3)
    assert (stepper.finish()["skipped"], left(bare)) == ({"KeptDependent": 1}, ["o01"])


def test_nothing_is_deleted_without_the_right_to_see_what_would_go(bare):
    def next_pass():
        stepper.tick()
        return stepper.finish()

    litter(bare, 1)
    usual = {"apiGroups": [""], "resources": ["configmaps", "pods"], "verbs": ["get", "list", "delete"]}
    bare.create(ROLE, "cleanup", rules=[usual])
    role = {"apiGroup": ROLE.group, "kind": ROLE.name, "name": "cleanup"}
    account = {"kind": "ServiceAccount", "namespace": "ebbtide-system", "name": "ebbtide-cleanup"}
    bare.create(ROLE_BINDING, "cleanup", roleRef=role, subjects=[account])
    stepper = Stepper(bare, bare.site.account_of("ebbtide-cleanup"))
    stepper.start(interval="1s", when={"orphanOf": None, "expression": "metadata.name"})
    bare.until(lambda: "cannot see what a delete would take with it" in str(next_pass()))
    assert (stepper.condition("Stalled").reason, left(bare)) == ("Forbidden", ["o00"])
    bare.patch(ROLE, "cleanup", rules=[usual, SEE_ALL])
    bare.until(lambda: next_pass()["deleted"])


@pytest.mark.parametrize(("group", "deleted"), [("example.invalid", 0), ("custom.metrics.k8s.io", 1)])
def test_an_api_that_is_down_may_hide_a_kept_object_unless_it_stores_none(bare, proxy, stepper, group, deleted):
    litter(bare, 1)
    version, groups = {"groupVersion": f"{group}/v1"}, bare.kube.request("GET", "/apis")["groups"]
    faults = {
        "/apis": Answer(200, {"groups": [*groups, {"preferredVersion": version, "versions": []}]}),
        f"/apis/{group}/v1": Answer(503),
    }
    proxy.intercept = lambda request: faults.get(request.path)
    stepper.start()
    last = stepper.finish()
    assert (last["deleted"], group in str(last.get("problems"))) == (deleted, not deleted)
