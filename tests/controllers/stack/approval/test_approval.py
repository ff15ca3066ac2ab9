"""Approval from end to end, with OpenTofu."""

import json

import pytest

from ebbtide.install import manifests
from ebbtide.kube import conditions
from ebbtide.kube.kinds import CONFIG_MAP, NAMESPACE, ROLE_BINDING, SECRET, SERVICE_ACCOUNT
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, STACK_PLAN, UPDATE, WORKSPACE
from tests.controllers.stack.approval.steps import ALWAYS, DESTRUCTIVE, actions, as_json, held
from tests.support.commands import ebbtide, kubectl

NOTE = """
variable "namespace" {}
variable "name" { default = "first" }
variable "text" { default = "one" }
resource "kubernetes_config_map_v1" "note" {
  metadata {
    namespace = var.namespace
    name      = var.name
  }
  data = { text = var.text }
}
"""
ADDRESS = "kubernetes_config_map_v1.note"


def start_note(notes, annotations, **spec):
    notes.world.commit = notes.world.repository.commit({"main.tf": NOTE})
    notes.world.stack(annotations=annotations, **notes.spec(pause=None) | spec)


def made(world):
    return {each["metadata"]["name"]: each["data"]["text"] for each in world.all(CONFIG_MAP)}


def test_harmless_plans_apply_by_themselves_and_a_replacement_and_the_destroy_wait_with_no_pod(in_cluster):
    world = in_cluster.world
    start_note(in_cluster, DESTRUCTIVE, workspaceReclaimPolicy="Delete", destroyOnFinalize=True)
    world.ended()
    in_cluster.configure(name="second")
    plan = held(world)
    world.gone(WORKSPACE)
    shown = as_json(world, "plan", "app")
    assert (shown["id"], actions(shown), made(world)) == (plan.id, {ADDRESS: "replace"}, {"first": "one"})
    assert 'metadata[0].name = "first" -> "second"  # forces replacement' in world.cli("plan", "app").stdout
    assert "AwaitingApproval" in world.reasons()
    assert "AwaitingApproval" in world.cli("get").stdout
    assert f"The current plan is {plan.id}" in world.cli("approve", "app", "plan0123456789", code=2).stderr

    user = world.cli("approve", "app", plan.id).stdout.split()[-1].rstrip(".")
    world.ended()
    assert made(world) == {"second": "one"}
    assert "No plan waits" in world.cli("approve", "app", plan.id, code=2).stderr

    for each in world.all(UPDATE):
        world.delete(UPDATE, each["metadata"]["name"])
    world.until(lambda: not world.all(STACK_PLAN) and not world.get(SECRET, names.plan_secret(plan.update)))
    past = [(run["cause"], run["changes"], run["approver"]) for run in as_json(world, "history", "app")["runs"]]
    none = {"create": 0, "update": 0, "replace": 0, "delete": 0}
    assert past == [("its spec changed", none | {"replace": 1}, user), ("it has never run", none | {"create": 1}, None)]
    assert "±1" in world.cli("history", "app").stdout

    world.delete(STACK)
    plan = held(world)
    assert (actions(as_json(world, "plan", "app")), made(world)) == ({ADDRESS: "delete"}, {"second": "one"})
    world.cli("approve", "app", plan.id)
    world.gone(STACK)
    assert made(world) == {}


def test_a_namespaces_floor_holds_and_approving_is_a_right_of_its_own(live):
    live.kube.patch(NAMESPACE.ref("", live.namespace), {"metadata": {"annotations": ALWAYS}})
    live.stack(annotations={names.APPROVAL: "never"})
    plan, accounts = held(live), {}
    for name in ("approver", "previewer"):
        live.create(SERVICE_ACCOUNT, name)
        role = {"apiGroup": ROLE_BINDING.group, "kind": "ClusterRole", "name": f"{manifests.NAME}-{name}"}
        subject = {"kind": "ServiceAccount", "name": name, "namespace": live.namespace}
        live.create(ROLE_BINDING, name, roleRef=role, subjects=[subject])
        accounts[name] = f"--kubeconfig={live.site.account_of(name, live.namespace)}", "-n", live.namespace
    assert "forbidden" in ebbtide("approve", "app", plan.id, *accounts["previewer"], code=1).stderr
    assert "forbidden" in ebbtide("suspend", "app", *accounts["approver"], code=1).stderr

    def by_kubectl(**spec):
        patch = json.dumps({"spec": spec})
        return kubectl(live.site, *accounts["approver"], "patch", "stackplan", plan.update, "--type=merge", "-p", patch)

    user = f"system:serviceaccount:{live.namespace}:approver"
    assert f"must be your user name, {user}" in by_kubectl(decision="Approve", by="someone else")
    assert (live.runs(), by_kubectl(decision="Approve", by=user)) == ([], "")
    assert "cannot be changed" in by_kubectl(decision="Reject")
    live.ended()
    assert (live.runs(), as_json(live, "history", "app")["runs"][0]["approver"]) == (["one"], user)


def test_a_new_input_voids_a_held_plan_and_a_rejected_plan_stays_unapplied(live):
    live.stack(annotations=ALWAYS, config={"word": None}, secretsRef={"word": live.secret("word", word="hush-one")})
    first = held(live)
    assert "hush" not in json.dumps([live.all(STACK_PLAN), live.get(STACK)])
    live.secret("word", word="hush-two")
    second = held(live, other_than=first)
    assert f"The current plan is {second.id}" in live.cli("approve", "app", first.id, code=2).stderr
    live.cli("reject", "app", second.id)
    assert "rejected" in live.condition("Stalled", "PlanRejected").message
    assert live.runs() == []


def test_an_old_plan_gives_way_to_a_new_one_and_a_late_decision_names_that(live):
    live.stack(annotations=ALWAYS)
    first = held(live)
    live.annotate(names.PLAN_TTL, "1s")
    live.until(lambda: len(live.all(STACK_PLAN)) > 1)
    live.annotate(names.PLAN_TTL, None)
    held(live, other_than=first)
    live.patch(STACK_PLAN, first.update, spec={"decision": "Approve", "by": "admin"})
    answer = live.until(lambda: conditions.find(live.get(STACK_PLAN, first.update), "Accepted"))
    assert (answer.reason, "nothing was done" in answer.message) == ("NotCurrent", True)
    assert live.runs() == []


@pytest.mark.long
def test_another_revision_is_planned_while_the_stack_and_its_state_stay_as_they_are(in_cluster):
    world = in_cluster.world
    start_note(in_cluster, {})
    world.ended()
    world.until(lambda: names.ASSIGNMENT not in world.get(WORKSPACE)["metadata"]["annotations"])
    before = world.get(STACK), world.all(SECRET)
    commit = world.repository.commit({"main.tf": NOTE.replace('"one"', '"``` two"')})
    shown = world.cli("plan", "app", "--ref", "main", "-o", "markdown", "--detailed-exitcode", code=2).stdout
    assert f"at `{commit[:12]}`" in shown
    assert f'````diff\n~ {ADDRESS} (update)\n    data.text = "one" -> "``` two"\n````' in shown
    assert "no changes" in world.cli("plan", "app", "--ref", world.commit, "--detailed-exitcode").stdout
    assert "SourceUnavailable" in world.cli("plan", "app", "--ref", "nope", "--detailed-exitcode", code=1).stderr
    world.cli("plan", "app", "--ref", "a b", "--detailed-exitcode", code=1)
    world.until(lambda: (world.get(STACK), world.all(SECRET)) == before and len(world.all(WORKSPACE)) == 1)
    assert made(world) == {"first": "one"}


def test_a_cancelled_run_saves_its_state_frees_its_lock_and_is_not_retried(in_bucket):
    world = in_bucket.world
    world.switch("hold", True)
    in_bucket.start()
    in_bucket.until_paused()
    assert "Cancelled the run" in world.cli("cancel", "app").stdout
    assert world.condition("Cancelled").reason == "Cancelled"
    assert not in_bucket.backend.is_locked()
    tracked = sum(len(each["instances"]) for each in json.loads(in_bucket.backend.read())["resources"])
    assert 0 < len(in_bucket.made()) <= tracked
    assert "No run" in world.cli("cancel", "app").stdout
    assert len(world.all(UPDATE)) == 1
    world.switch("hold", False)
    world.cli("reconcile", "app", "--wait")
    assert [run["result"] for run in as_json(world, "history", "app")["runs"]] == ["Succeeded", "Cancelled"]
