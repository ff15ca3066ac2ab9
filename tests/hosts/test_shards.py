"""Two shards on one cluster, with real OpenTofu."""

import itertools
import json
import time

import pytest

from ebbtide.dev.node import LocalNode
from ebbtide.hosts.loops import running
from ebbtide.kube.cache import Cache
from ebbtide.kube.kinds import NAMESPACE
from ebbtide.resources import names
from ebbtide.resources.kinds import CLEANUP_POLICY, STACK, UPDATE, VPA, WORKSPACE
from ebbtide.runtime.shards import Shard
from tests.runtime.queues.conftest import aws, moto_server, postgres_server, postgres_url  # noqa: F401
from tests.support.commands import serving, started
from tests.support.waiting import stays

SHARDS = ("default", "blue")


def move(world, shard, name="app"):
    world.patch(STACK, name, metadata={"labels": {names.SHARD: shard}})


def test_an_object_goes_with_its_stack_or_else_with_its_namespace(bare):
    def shard_of(kind, name, namespace=bare.namespace):
        (found,) = (each for each in (*SHARDS, "green") if Shard(each, bare.kube, Cache()).has(kind, namespace, name))
        return found

    bare.stack()
    assert shard_of(STACK, "app") == "default"
    bare.kube.patch(NAMESPACE.ref("", bare.namespace), {"metadata": {"labels": {names.SHARD: "green"}}})
    assert shard_of(STACK, "app") == "green"
    move(bare, "blue")
    assert [shard_of(STACK, "app"), shard_of(WORKSPACE, "app"), shard_of(UPDATE, "app-0123456789")] == ["blue"] * 3
    assert [shard_of(WORKSPACE, "alone"), shard_of(VPA, "app")] == ["green"] * 2
    assert shard_of(CLEANUP_POLICY, "app", "") == "default"


@pytest.fixture(params=["postgres", pytest.param("sqs", marks=pytest.mark.long)])
def start(request, bare, keep):
    """With PostgreSQL, a shard is one process. With SQS, it is a forwarder, a queue and a host that has no cache."""
    keep(running(LocalNode(bare.kube, bare.folder / "pods", disposable=True).run))
    backend = request.getfixturevalue("postgres_url" if request.param == "postgres" else "aws")

    def shard(name):
        ours = ("--concerns=stack,workspace", f"--shard={name}", f"--watch-namespace={bare.namespace}")
        host = (*ours, "--sweep-interval=2", f"--record={bare.folder}/{name}.jsonl")
        if request.param == "postgres":
            return keep(serving(bare.site.account, bare.folder, *host, f"--queue={backend}"))
        url = backend.new_queue(f"{bare.namespace}-{name}", max_receives=10)
        forwarder = f"--kubeconfig={bare.site.account_of('ebbtide-forwarder')}"
        keep(started(bare.folder, "forward", *ours, forwarder, f"--sink={url}"))
        return keep(serving(bare.site.account, bare.folder, *host, f"--queue={url}", "--no-watch"))

    return shard


def woken(world, shard):
    events = map(json.loads, (world.folder / f"{shard}.jsonl").read_text().splitlines())
    return {each["data"]["name"] for each in events if each["data"].get("function") in ("stack", "workspace")}


def test_each_shard_keeps_to_its_own_and_no_update_runs_twice_while_a_stack_moves(bare, start):
    start("default")
    bare.create(
        STACK, "other", {"labels": {names.SHARD: "blue"}}, spec={"stack": "dev", "prerequisites": [{"name": "other"}]}
    )
    bare.stack()
    bare.ended()
    stays(lambda: "status" not in bare.get(STACK, "other"), seconds=0.5)
    start("blue")
    bare.condition("Stalled", name="other")
    bare.until(lambda: woken(bare, "blue"))  # An event is recorded after its writes.
    assert (woken(bare, "default"), woken(bare, "blue")) == ({"app"}, {"other"})

    turns = itertools.cycle(("blue", None))

    def moved_until_ended(request):
        move(bare, next(turns))
        time.sleep(0.01)
        return bare.get(STACK)["status"]["lastUpdate"].get("reconcileRequest") == request

    for request in "123":
        bare.ask_for_run(request)
        bare.until(lambda: moved_until_ended(request))  # noqa: B023
    assert (len(bare.runs()), len(bare.all(UPDATE))) == (4, 4)
    assert woken(bare, "blue") == {"app", "other"}
