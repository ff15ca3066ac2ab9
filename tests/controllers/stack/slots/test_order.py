"""Stacks that wait for each other, or for a slot."""

import pytest

from ebbtide.controllers.stack.slots import table
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import conditions
from ebbtide.kube.errors import Stale
from ebbtide.kube.kinds import CONFIG_MAP, POD
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, WORKSPACE
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context, Key
from tests.support.waiting import stays


def named(world, name, **spec):
    world.stack(name, config={"word": name}, **spec)


@pytest.mark.long
def test_a_cycle_is_named_and_once_it_is_broken_the_stacks_run_in_order(bare, serve):
    serve()
    named(bare, "base", prerequisites=[{"name": "app"}])
    bare.condition("Reconciling", "PrerequisiteNotSatisfied", "base")
    named(bare, "app", prerequisites=[{"name": "base"}])
    assert "app -> base -> app" in bare.condition("Stalled", "PrerequisiteCycle").message
    assert bare.all(WORKSPACE) == []
    bare.patch(STACK, "base", spec={"prerequisites": None})
    bare.ended()
    assert bare.runs() == ["base", "app"]
    assert names.WAITS_FOR not in bare.get(STACK)["metadata"].get("labels", {})


@pytest.mark.long
def test_two_replicas_keep_to_the_cap_and_a_waiting_stack_has_no_pod(bare, serve):
    for _ in range(2):
        serve("--max-runs-per-namespace=1")
    bare.switch("hold", True)
    named(bare, "first", workspaceReclaimPolicy="Delete")
    bare.until(bare.runs)
    for name in ("second", "deleted", "third"):
        named(bare, name, workspaceReclaimPolicy="Delete")
        bare.condition("Reconciling", "WaitingForSlot", name)
    bare.delete(STACK, "deleted")
    stays(lambda: [len(bare.all(kind)) for kind in (WORKSPACE, POD)] == [1, 1], seconds=1)
    bare.switch("hold", False)
    bare.until(lambda: all(conditions.holds(stack, "Ready") for stack in bare.all(STACK)))
    assert bare.runs() == ["first", "second", "third"]


def test_two_invocations_cannot_hand_out_one_slot(bare):
    context, applier = Context(bare.kube, AllSettings(max_runs=1, watch_namespace=bare.namespace)), Applier(bare.kube)

    def allot():
        return table.reconcile(context, Key("", "all"))

    applier.apply(allot())
    bare.create(STACK, "late", {"labels": {names.SLOT_REQUEST: "2"}}, spec={"stack": "dev"})
    slow = allot()
    bare.create(STACK, "early", {"labels": {names.SLOT_REQUEST: "1"}}, spec={"stack": "dev"})
    applier.apply(allot())
    with pytest.raises(Stale):
        applier.apply(slow)
    assert bare.get(CONFIG_MAP, names.SLOT_TABLE)["data"] == {"holders": f"1 {bare.namespace} early"}
    assert not allot().writes
