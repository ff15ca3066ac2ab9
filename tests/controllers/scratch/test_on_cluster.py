"""Passes and eviction against the real API server, under the account `ebbtide-scratch`."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client import REGISTRY

from ebbtide.controllers.scratch import job, schedule
from ebbtide.kube import conditions
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import DISRUPTION_BUDGET, EVENT, POD
from ebbtide.kube.objects import is_deleting, is_observed
from ebbtide.resources import names
from ebbtide.resources.kinds import SCRATCH_POLICY, SCRATCH_PRESSURE, STACK, UPDATE, WORKSPACE
from ebbtide.resources.update import runs
from ebbtide.runtime.hints import Wake
from tests.controllers.scratch.builders import MI, container, spec
from tests.controllers.scratch.driver import Driver, set_policy
from tests.support.proxy import Answer


def stopping(world):
    return {pod["metadata"]["name"] for pod in world.all(POD) if is_deleting(pod)}


def record(node):
    found = node.world.kube.get(SCRATCH_PRESSURE.ref("", node.name))
    return found and found["status"]


def events_of(node):
    return {e["reason"]: e["message"] for e in node.world.kube.items(EVENT, fields=f"involvedObject.name={node.name}")}


def is_eviction(request):
    return request.path.endswith("/eviction")


def protect(world, label):
    world.create(DISRUPTION_BUDGET, "budget", spec={"minAvailable": 1, "selector": {"matchLabels": {"app": label}}})
    world.until(lambda: is_observed(world.get(DISRUPTION_BUDGET, "budget")))


def idle_workspace(world, node, used):
    """As the `stack` and `workspace` controllers leave it after a run."""

    def settle(kind, obj, *more, **status):
        states = conditions.merged(obj, [conditions.Condition("Ready", True, "Succeeded"), *more], 0)
        world.kube.set_status(kind.ref_to(obj), obj, {"observedGeneration": 1, "conditions": states} | status)

    stack = world.create(STACK, "app", spec={"stack": "dev"})
    settle(STACK, stack, runs.left_on_pod([]), lastUpdate={"state": "succeeded"})
    owned = {"ownerReferences": [STACK.owner_reference(stack)], "annotations": {names.APPLIED: "1"}}
    settle(WORKSPACE, world.create(WORKSPACE, "app", owned, spec={}))
    node.run("app-workspace-0", used, labels={names.WORKSPACE_LABEL: "app"})


def test_with_no_policy_nothing_is_asked_of_a_node_and_nothing_is_written(node, controller, proxy):
    node.run("hog", 950)
    controller.resync()
    controller.reconcile_node(node.name)
    assert (proxy.writes(), node.tokens) == ([], [])


def test_a_pass_that_finds_no_change_writes_nothing_and_sets_the_metrics(
    bare, new_node, controller, proxy, monkeypatch
):
    monkeypatch.setattr(job, "PAGE_SIZE", 2)
    for suffix in "abc":
        new_node(suffix).run(suffix, 100, spec(sizes=["1000Mi" if suffix == "a" else "50Mi"]))
    set_policy(bare.kube, "quiet", mode="EvictPods")
    controller.resync()
    stored = bare.kube.get(SCRATCH_POLICY.ref("", "quiet"))
    assert (stored["status"]["nodes"], conditions.find(stored, "Ready").reason) == (3, "Watching")
    proxy.requests.clear()
    controller.resync()
    assert proxy.writes() == []
    assert sum(request.path == POD.path() for request in proxy.requests) == 3

    def metric(name, **labels):
        return REGISTRY.get_sample_value(f"ebbtide_scratch_{name}", {"policy": "quiet"} | labels)

    assert [metric("bytes", figure=figure) / MI for figure in ("allocatable", "claimed", "used")] == [2700, 1100, 300]
    assert (metric("nodes", state="overcommitted"), metric("pods_over_limit")) == (1, 2)
    bare.delete(SCRATCH_POLICY, "quiet")
    controller.dispatch(Wake(schedule.NAME, "", "quiet").event())
    assert metric("pods_over_limit") is None


def test_the_default_mode_says_once_who_would_go(bare, node, controller, proxy):
    node.run("hog", 950)
    set_policy(bare.kube, "all")
    controller.resync()
    assert (record(node)["reason"], record(node)["pod"], stopping(bare)) == (
        "WouldEvict",
        f"{bare.namespace}/hog",
        set(),
    )
    assert "pods use 950Mi of 900Mi allocatable, so 50Mi is to be reclaimed" in events_of(node)["ScratchWouldEvict"]
    proxy.requests.clear()
    node.sample()
    controller.resync()
    assert proxy.writes() == []
    bare.delete(SCRATCH_POLICY, "all")
    controller.resync()
    assert record(node) is None


def test_one_pod_goes_for_each_fresh_sample_until_the_minimum_reclaim(bare, node, controller):
    for name, used in (("a", 200), ("b", 190), ("c", 180)):
        node.run(name, used)
    node.run("within", 400, spec(container(request="400Mi")))
    set_policy(bare.kube, "all", mode="EvictPods", minimumReclaim="30%")

    def after_two_resyncs():
        controller.resync()
        controller.resync()
        return stopping(bare)

    assert after_two_resyncs() == {"a"}
    (event,) = [event for event in bare.all(EVENT) if event["reason"] == "ScratchEvicted"]
    assert "970Mi of 900Mi" in event["message"]
    assert "/a uses 200Mi and requests 0B" in event["message"]
    node.sample()
    assert after_two_resyncs() == {"a"}  # It still holds its bytes.
    node.finish("a")
    assert after_two_resyncs() == set()
    node.sample()
    assert after_two_resyncs() == {"b"}  # 770Mi is below the threshold, but not by 300Mi.
    node.finish("b")
    controller.resync()
    node.sample()
    assert (after_two_resyncs(), record(node)) == (set(), None)
    assert events_of(node)["ScratchRelieved"] == "Pods use 580Mi of 900Mi allocatable."


def test_concurrent_invocations_that_choose_different_pods_evict_one(bare, node, controller, proxy):
    for name in "abcd":
        node.run(name, 300)
    set_policy(bare.kube, "all")
    controller.reconcile_node(node.name)
    set_policy(bare.kube, "all", mode="EvictPods")
    decided, go_on = threading.Semaphore(0), threading.Event()

    def hold(request):
        if request.method != "GET":
            decided.release()
            go_on.wait(60)

    proxy.intercept = hold
    with ThreadPoolExecutor(4) as pool:
        invocations = []
        for extra, name in enumerate("abcd", start=1):
            node.stats[name]["ephemeral-storage"]["usedBytes"] += extra
            another = Driver(proxy.kubeconfig, kubelet_ca=str(bare.site.cluster.ca_file))
            invocations.append(pool.submit(another.reconcile_node, node.name))
            assert decided.acquire(timeout=60)
        go_on.set()
        for invocation in invocations:
            invocation.result()
    assert len(stopping(bare)) == sum(map(is_eviction, proxy.requests)) == 1


def test_an_eviction_whose_answer_is_lost_is_not_followed_by_another(bare, node, controller, proxy):
    for name, used in (("a", 500), ("b", 490), ("c", 480)):
        node.run(name, used)
    set_policy(bare.kube, "all", mode="EvictPods")
    proxy.once(is_eviction, lambda request: Answer(504, after=True))
    with pytest.raises(ApiError):
        controller.reconcile_node(node.name)
    node.sample()
    controller.resync()
    assert stopping(bare) == {"a"}


def test_a_pod_that_was_replaced_meanwhile_is_not_evicted(bare, node, controller, proxy):
    node.run("hog", 950)
    set_policy(bare.kube, "all", mode="EvictPods")

    def replace(request):
        node.finish("hog")
        node.run("hog", 1)

    hits = proxy.once(is_eviction, replace)
    controller.resync()
    assert (hits[0].status, stopping(bare)) == (409, set())


def test_a_pod_without_a_controller_is_left_to_the_kubelet_unless_the_policy_says_otherwise(bare, node, controller):
    node.run("by-hand", 950, ownerReferences=[])
    set_policy(bare.kube, "all", mode="EvictPods")
    controller.resync()
    assert not stopping(bare)
    assert "by-hand holds 950Mi, but it has no controller" in events_of(node)["ScratchNothingToEvict"]
    set_policy(bare.kube, "all", mode="EvictPods", evictPodsWithoutController=True)
    controller.resync()
    assert stopping(bare) == {"by-hand"}


def test_a_disruption_budget_passes_the_choice_on(bare, node, controller):
    node.run("guarded", 600, labels={"app": "db"})
    node.run("other", 400)
    protect(bare, "db")
    set_policy(bare.kube, "all", mode="EvictPods")
    controller.resync()
    assert stopping(bare) == {"other"}


def test_a_budget_that_appears_at_the_last_moment_is_obeyed_without_a_retry(bare, node, controller, proxy):
    node.run("guarded", 600, labels={"app": "db"})
    node.run("other", 400)
    set_policy(bare.kube, "all", mode="EvictPods")
    proxy.once(is_eviction, lambda request: protect(bare, "db"))
    controller.resync()
    assert [request.status for request in proxy.requests if is_eviction(request)] == [429]
    assert "disruption budget" in events_of(node)["ScratchRefused"]
    node.sample()
    controller.resync()
    assert stopping(bare) == {"other"}


@pytest.mark.parametrize("code", [403, 429, 500])
def test_a_pod_whose_eviction_is_always_refused_does_not_block_the_next(bare, node, controller, proxy, code):
    denial = Answer(code, {"message": 'admission webhook "virt.example.invalid" denied the request: it migrates'})
    node.run("vetoed", 600)
    node.run("other", 400)
    set_policy(bare.kube, "all", mode="EvictPods")
    proxy.intercept = lambda request: denial if request.path.endswith("/vetoed/eviction") else None
    controller.resync()
    node.sample()
    controller.resync()
    assert stopping(bare) == {"other"}


def test_an_idle_workspace_goes_first_and_other_workloads_only_by_choice(bare, node, controller):
    idle_workspace(bare, node, 10)
    node.run("hog", 950)
    set_policy(bare.kube, "all")
    controller.resync()
    assert record(node)["reason"] == "WouldReclaim"
    assert bare.get(WORKSPACE)
    set_policy(bare.kube, "all", mode="ReclaimWorkspaces")
    controller.resync()
    assert bare.get(WORKSPACE) is None
    assert "ScratchWorkspaceReclaimed" in bare.reasons()
    node.finish("app-workspace-0")
    controller.resync()
    node.sample()
    controller.resync()
    assert (record(node)["reason"], stopping(bare)) == ("WouldEvict", set())


def test_a_workspace_that_becomes_busy_at_the_last_moment_stays(bare, node, controller, proxy):
    idle_workspace(bare, node, 950)
    set_policy(bare.kube, "all", mode="EvictPods")

    def assign(request):
        bare.patch(WORKSPACE, metadata={"annotations": {names.ASSIGNMENT: "run/pod"}})

    hits = proxy.once(lambda request: request.method == "DELETE", assign)
    controller.resync()
    assert (hits[0].status, is_deleting(bare.get(WORKSPACE)), stopping(bare)) == (409, False, set())
    assert "ScratchWorkspaceReclaimed" not in bare.reasons()
    assert (record(node)["reason"], record(node).get("leaving")) == ("Refused", None)
    node.sample()
    controller.resync()
    assert "its workspace has a run in progress" in record(node)["message"]


def test_a_workspace_whose_delete_is_still_on_its_way_counts_as_going(bare, node, controller, proxy):
    idle_workspace(bare, node, 950)
    set_policy(bare.kube, "all", mode="EvictPods")
    another = Driver(proxy.kubeconfig, kubelet_ca=str(bare.site.cluster.ca_file))
    hits = proxy.once(lambda request: request.method == "DELETE", lambda request: another.reconcile_node(node.name))
    controller.resync()
    assert (hits[0].status, record(node)["reason"]) == (200, "WorkspaceReclaimed")
    bare.create(WORKSPACE, "app", spec={})
    controller.resync()
    assert record(node)["reason"] == "WorkspaceReclaimed"


def test_a_workspace_with_a_run_waiting_stays_and_the_event_says_so(bare, node, controller):
    idle_workspace(bare, node, 950)
    bare.create(UPDATE, "mine", spec={"workspaceName": "app", "stackName": "dev", "type": "up"})
    node.run("bystander", 1)
    set_policy(bare.kube, "all", mode="EvictPods")
    controller.resync()
    assert bare.get(WORKSPACE)
    assert not stopping(bare)
    assert "holds 950Mi, but its workspace has a run in progress" in events_of(node)["ScratchNothingToEvict"]


def test_a_node_whose_capacity_is_missing_or_0_or_whose_stats_fail_loses_no_pod(bare, new_node, controller):
    nodes = [new_node("a", capacity=None, allocatable=None), new_node("b", capacity="0", allocatable="0")]
    nodes += [failing := new_node("c"), sound := new_node("d")]
    for each in nodes:
        each.run(each.name, 950)
    failing.answer = lambda: (500, [])
    set_policy(bare.kube, "all", mode="EvictPods")
    controller.resync()
    for each in nodes:
        controller.reconcile_node(each.name)
    assert stopping(bare) == {sound.name}
    ready = conditions.find(bare.kube.get(SCRATCH_POLICY.ref("", "all")), "Ready")
    assert (ready.reason, ready.message[:32]) == ("NodesUnknown", "Nothing is done on 3 of 4 nodes.")


def test_a_policy_acts_only_on_its_nodes_and_an_invalid_one_keeps_them(bare, new_node, controller):
    for pool in ("ci", "db", "web"):
        new_node(pool, labels={"pool": pool}).run(pool, 950)
    set_policy(bare.kube, "a-db", nodeSelector={"matchLabels": {"pool": "db"}}, threshold="15 percent")
    others = {"matchExpressions": [{"key": "pool", "operator": "NotIn", "values": ["web"]}]}
    set_policy(bare.kube, "b-rest", nodeSelector=others, mode="EvictPods")
    controller.resync()
    assert stopping(bare) == {"ci"}
    stalled = conditions.find(bare.kube.get(SCRATCH_POLICY.ref("", "a-db")), "Stalled")
    assert stalled.message.startswith("spec.threshold: '15 percent' is not a quantity")


def test_an_empty_node_selector_does_not_widen_a_policy(bare, node, controller):
    node.run("a", 950)
    for selector, field in (({}, "nodeSelector"), ({"matchLabels": {"pool": None}}, "nodeSelector.matchLabels.pool")):
        set_policy(bare.kube, "pool", nodeSelector=selector, mode="EvictPods")
        controller.resync()
        assert not stopping(bare)
        stalled = conditions.find(bare.kube.get(SCRATCH_POLICY.ref("", "pool")), "Stalled")
        assert stalled.message.startswith(f"spec.{field}: ")
