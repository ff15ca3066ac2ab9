"""A copy before each delete, the history, and the way back."""

import base64
import json
import random
import subprocess
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from ebbtide.controllers.cleanup.copies import expiry
from ebbtide.kube.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CONFIG_MAP, SECRET, SERVICE_ACCOUNT
from ebbtide.kube.objects import digest
from ebbtide.resources import names
from ebbtide.resources.kinds import CLEANUP_POLICY, DELETION
from ebbtide.runtime import hints
from tests.support.commands import EBBTIDE, ebbtide
from tests.support.litter import gc, is_delete, left, litter, policy, undo
from tests.support.proxy import Answer


def history(world):
    return undo(world, "history", f"--policy={world.namespace}")


def copies(world):
    return list(world.kube.items(DELETION, labels=f"{names.POLICY}={digest(world.namespace)}"))


def test_every_deletion_stays_listed_whoever_started_its_pass_and_the_totals_stay_too(bare, stepper):
    litter(bare, 30)
    stepper.start()
    first = stepper.finish()
    bare.create(CONFIG_MAP, "by-hand")
    by_hand = gc(bare, bare.namespace)["pass"]
    bare.patch(CLEANUP_POLICY, bare.namespace, spec={"interval": "1h"})
    stepper.tick()
    assert (stepper.finish()["deleted"], stepper.status()["totals"]["deleted"]) == (0, 30)
    assert "Deleted 30 and failed 0 since" in bare.cli("explain", f"cleanuppolicy/{bare.namespace}").stdout

    *applied, last = history(bare)
    assert [each["object"] for each in applied] == [f"ConfigMap/{bare.namespace}/o{n:02}" for n in range(30)]
    assert {(each["pass"], each["by"], each["state"]) for each in applied} == {
        (first["sweep"], "the controller", "deleted")
    }
    assert (last["pass"], last["reason"], last["by"] != "the controller") == (by_hand, "no Pod has its name", True)
    assert f"did you mean {bare.namespace}?" in undo(bare, "history", f"--policy={bare.namespace}x", code=1)


def test_one_object_comes_back_as_it_was_and_the_policy_leaves_it_alone(bare, proxy):
    data = {"noise": base64.b64encode(random.Random(1).randbytes(1_040_000)).decode()}
    before = bare.create(SECRET, "large", {"labels": {"a": "b"}}, data=data, type="example/kind")
    bare.create(SECRET, "other")
    secrets = policy(bare, target={"kind": "Secret"})
    gc(bare, secrets)
    name = f"secret/{bare.namespace}/large"
    proxy.once(lambda request: request.method == "POST", lambda _: Answer(409, {"message": "the quota is busy"}))
    assert undo(bare, "restore", name, config=proxy.kubeconfig, code=1)[0]["note"] == "the quota is busy"
    assert undo(bare, "restore", name, "--dry-run")[0]["outcome"] == "would restore"
    assert [undo(bare, "restore", name)[0]["outcome"] for _ in range(2)] == ["restored", "is back"]
    after = bare.get(SECRET, "large")
    assert (after["data"], after["type"], after["metadata"]["labels"]) == (data, before["type"], {"a": "b"})
    assert (gc(bare, secrets)["skipped"], left(bare, SECRET)) == ({"KeepAnnotation": 1}, ["large"])
    assert [each["state"] for each in history(bare)] == ["restored", "deleted"]

    theirs = bare.create(SECRET, "other", data={"new": ""})
    assert undo(bare, "restore", f"Secret/{bare.namespace}/other")[0]["outcome"] == "exists"
    assert bare.get(SECRET, "other") == theirs


@pytest.mark.parametrize("count", [60, pytest.param(1000, marks=pytest.mark.long)])
def test_a_pass_is_killed_halfway_and_all_that_it_deleted_is_restored(bare, proxy, count):
    wanted = {f"o{number:04}": {"number": str(number)} for number in range(count)}
    middle = list(wanted)[count // 2 - 1]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: bare.create(CONFIG_MAP, name, data=wanted[name]), wanted))
    (file := bare.folder / "all.json").write_text(
        json.dumps(policy(bare, when={"orphanOf": None, "expression": "data"}))
    )
    argv, fast = [*EBBTIDE, "gc", "run", file], "--kube-api-qps=0"
    # It dies with a delete on its way, and so never learns of that one.
    proxy.once(lambda request: is_delete(request) and request.path.endswith(middle), lambda _: process.kill())
    with subprocess.Popen([*argv, fast, f"--kubeconfig={proxy.kubeconfig}"], stdout=subprocess.DEVNULL) as process:
        assert process.wait() == -9
    bare.gone(CONFIG_MAP, middle)
    assert len(left(bare)) == count // 2
    gc(bare, file, fast)
    passes = {each["pass"] for each in history(bare)}
    assert (len(passes), left(bare)) == (2, [])
    for each in passes:
        undo(bare, "restore", f"--pass={each}", fast)
    assert {each["metadata"]["name"]: each["data"] for each in bare.all(CONFIG_MAP)} == wanted


@pytest.mark.parametrize(
    ("answer", "budget", "reason"), [(Answer(500), "1Mi", "CopyFailed"), (None, "5Ki", "CopiesFull")]
)
def test_an_object_whose_copy_cannot_be_stored_is_not_deleted(bare, proxy, stepper, answer, budget, reason):
    litter(bare, 5)
    proxy.intercept = lambda request: answer if request.path == DELETION.path() and request.method == "POST" else None
    stepper.start(copies={"budget": budget})
    deleted = stepper.finish()["deleted"]
    assert (stepper.condition("Stalled").reason, len(left(bare)) + deleted) == (reason, 5)
    assert deleted == len(copies(bare)) == (0 if answer else 3)
    assert gc(bare, bare.namespace, config=proxy.kubeconfig, code=1)["deleted"] == 0
    assert gc(bare, bare.namespace, "--keep-for=0", config=proxy.kubeconfig)["deleted"] == 5 - deleted


def test_a_delete_that_is_refused_leaves_no_copy_and_one_that_gets_no_answer_keeps_it(bare, proxy):
    litter(bare, 3)
    answers = {"o00": Answer(403), "o01": Answer(504), "o02": Answer(504, after=True)}
    proxy.intercept = lambda request: answers.get(request.path[-3:]) if is_delete(request) else None
    gc(bare, policy(bare), config=proxy.kubeconfig, code=1)
    assert [(each["object"][-3:], each["state"]) for each in history(bare)] == [
        ("o01", "not deleted"),
        ("o02", "deleted"),
    ]


def test_copies_expire_though_their_policy_is_gone(bare, stepper):
    litter(bare, 2)
    gc(bare, policy(bare), "--max-deletes=1", "--keep-for=1h")
    gc(bare, policy(bare), "--keep-for=1s")
    time.sleep(2.5)
    stepper.dispatch(hints.Resync().event())
    assert stepper.step().get_data()["function"] == expiry.NAME
    assert [each["object"][-3:] for each in history(bare)] == ["o00"]


@pytest.mark.parametrize(
    ("groups", "resources"), [([""], ["secrets", "configmaps"]), (["ebbtide.dev", DELETION.group], ["*"])]
)
def test_neither_a_reader_of_all_secrets_nor_one_of_all_our_kinds_can_read_a_copy(bare, groups, resources):
    bare.secret("db", password="hunter2-hunter2")
    gc(bare, policy(bare, target={"kind": "Secret"}))
    rules = [{"apiGroups": groups, "resources": resources, "verbs": ["get", "list"]}]
    bare.create(SERVICE_ACCOUNT, "reader")
    bare.kube.create(CLUSTER_ROLE, CLUSTER_ROLE.new({"name": bare.namespace}, rules=rules))
    role = {"apiGroup": CLUSTER_ROLE.group, "kind": CLUSTER_ROLE.name, "name": bare.namespace}
    subject = {"kind": SERVICE_ACCOUNT.name, "name": "reader", "namespace": bare.namespace}
    bare.kube.create(
        CLUSTER_ROLE_BINDING, CLUSTER_ROLE_BINDING.new({"name": bare.namespace}, roleRef=role, subjects=[subject])
    )

    def printed(config, code):
        return ebbtide("gc", "restore", f"Secret/{bare.namespace}/db", "--print", f"--kubeconfig={config}", code=code)

    stored = base64.b64encode(b"hunter2-hunter2").decode()
    assert stored in printed(bare.site.cluster.kubeconfig, 0).stdout
    assert "forbidden" in printed(bare.site.account_of("reader", bare.namespace), 1).stderr
    (copy,) = copies(bare)
    with pytest.raises(zlib.error):
        zlib.decompress(base64.urlsafe_b64decode(copy["spec"]["copy"]))
    assert stored not in json.dumps(copy)
