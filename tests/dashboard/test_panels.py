"""What each panel says, what it costs the API server, and how it degrades."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ebbtide.dashboard import markers, mirror, plots, recent, rows, story
from ebbtide.hosts.settings import AllSettings
from ebbtide.install import installer
from ebbtide.kube.kinds import CRD, SECRET
from ebbtide.kube.objects import encode_data
from ebbtide.resources import names
from ebbtide.resources.kinds import CHECKPOINT, CLEANUP_POLICY, STACK, UPDATE, VPA, WORKSPACE
from ebbtide.resources.update import runs
from ebbtide.runtime.hints import Resume, Wake
from ebbtide.runtime.queues import open_queue
from tests.controllers.scratch import builders
from tests.controllers.sizing.fleet import DEFINITIONS, Fleet
from tests.dashboard import scene
from tests.support import litter
from tests.support.kubelets import Kubelet
from tests.support.proxy import Answer
from tests.support.waiting import until


def lists_of(proxy, kind):
    return [each for each in proxy.requests if each.path.endswith(f"/{kind.plural}") and not each.is_watch]


def test_a_real_run_shows_with_its_timeline_log_and_saving(live):
    live.stack(workspaceReclaimPolicy="Delete", config={"word": "from-the-engine"})
    with scene.hosting(live.site.account, live.folder, watch_namespace=live.namespace) as page:
        live.condition("WorkspaceReclaimed", "Reclaimed")
        page.shows("saved", "100m CPU 64Mi 1 idle pod fewer")
        page.shows("log", "from-the-engine", query := f"stack={live.namespace}/app")
        assert re.search("Workspace reclaimed.*up succeeded in.*Stack created", page.shows("timeline", " in ", query))


def test_viewers_share_one_list_and_follow_changes_by_watch(bare, proxy, host, monkeypatch):
    for number in range(17):
        scene.stack(bare, f"s{number:02}", "Stalled" if number == 16 else "Ready")
    page, earlier = host(proxy.kubeconfig, watch_timeout=1), set(threading.enumerate())
    assert proxy.requests == []
    with ThreadPoolExecutor(4) as pool:
        first, *_ = pool.map(lambda _: page.shows("stacks", "Page 1 of 2"), range(12))
    assert re.findall(r"/(s\d+)", first)[:2] == ["s16", "s00"]
    assert re.findall(r"/(s\d+)", page.text("stacks", "stacks=2")) == ["s14", "s15"]
    assert re.findall(r"/(s\d+)", page.text("stacks", "q=/s1&state=Stalled")) == ["s16"]
    scene.judge(bare, "s16")
    bare.delete(STACK, "s00")
    page.shows("ready", "16 of 16 none stalled")
    assert len(lists_of(proxy, STACK)) == 1

    with monkeypatch.context() as patch:
        patch.setattr(mirror, "IDLE_SECONDS", 0)
        until(lambda: not any(thread.name == "status Stack" for thread in set(threading.enumerate()) - earlier))
    bare.delete(STACK, "s01")
    page.shows("ready", "15 of 15")
    assert len(lists_of(proxy, STACK)) == 2


def test_workspaces_show_what_their_pods_reserve_and_reclaimed_ones_what_they_would(bare, host):
    own = {"resources": {"requests": {"cpu": "2"}, "limits": {"memory": "32Mi"}}}
    helper = {"podTemplate": {"spec": {"containers": [{"name": "helper", "image": "i"}]}}}
    scene.stack(bare, "gone", spec={"workspaceTemplate": {"spec": own | helper}})
    scene.stack(bare, "kept", workspace=bare.create(WORKSPACE, "kept", {"annotations": {names.ASSIGNMENT: "u/p"}}))
    bare.create(STACK, "new", spec=scene.SPEC)

    def asking(name, cpu, **more):
        return {"name": name, "image": "i", "resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}} | more

    first = [asking("once", "100m"), asking("sidecar", "50m", restartPolicy="Always")]
    labels = {"labels": {names.WORKSPACE_LABEL: "kept"}}
    litter.make_pod(bare, "kept-workspace-0", labels, containers=[asking("main", "250m")], initContainers=first)
    litter.make_pod(bare, "foreign", containers=[asking("main", "9")])
    page = host()
    page.shows("saved", "2.1 CPU 96Mi 1 idle pod")
    page.shows("live", "1 with 1 running reserving 300m CPU and 2Gi")
    page.shows("workspaces", "/kept Running 300m CPU, 2Gi")


def test_a_log_is_only_that_of_the_stacks_own_run(bare, host):
    scene.stack(bare, "app", run="app-2")
    scene.run(bare, "app", "app-1", b"earlier", runs.FAILED, "No quota.", time.time() - 7200)
    scene.run(bare, "app", "app-2", b"x" * story.MOST_LOG_BYTES + b"\n\x1b[1mbold\x1b[0m \xff\x00end")
    scene.run(bare, "other", "other-1", b"not ours")
    bare.create(UPDATE, "audit", spec={"workspaceName": "app", "stackName": "dev", "type": "up"})
    bare.create(SECRET, "audit-log", data=encode_data({"log": b"no log of a run"}))
    page, query = host(), f"stack={bare.namespace}/app"
    assert "The first 19B are left out" in page.shows("log", "bold \ufffdend", query)
    page.shows("timeline", "up failed in 12s 2h ago No quota.", query)
    for run, words in {
        "app-1": "earlier",
        "other-1": "no run of this",
        "audit": "has no log",
        "x": "no Update",
    }.items():
        page.shows("log", words, f"{query}&run={run}")


def test_a_sweep_shows_its_progress_and_a_node_its_scratch(bare, host):
    litter.litter(bare, 6)
    sweeper = litter.Stepper(bare, bare.site.cluster.kubeconfig)
    sweeper.start(pageSize=2, dryRun=True)
    sweeper.finish()
    with Kubelet(bare, bare.namespace) as kubelet:
        kubelet.run("heavy", 600, builders.spec(builders.container(request="950Mi")))
        page = host(watch_namespace=None)
        page.shows("nodes", f"{bare.namespace} Overcommitted 600Mi used, 950Mi claimed of 900Mi")
    page.shows("sweeps", "dry run Ready 6 scanned, 6 matched, 0 deleted just now · next due in 2")
    bare.patch(CLEANUP_POLICY, bare.namespace, spec={"maxDeletes": 9})
    sweeper.tick()
    sweeper.step()
    sweeper.step()
    assert re.search("Sweeping [24] of about 6 scanned", page.shows("sweeps", "step 2"))
    bare.patch(CLEANUP_POLICY, bare.namespace, spec={"interval": "0s"})
    page.shows("sweeps", "spec.interval")


def test_usage_is_plotted_against_what_the_functions_recommend(bare, host, monkeypatch):
    monkeypatch.setattr(mirror, "_PAUSE_IF_REFUSED", 0.2)
    scene.sized_stack(bare, "capped", (300, 100), (900, 800), annotations={names.SIZING_MAX: "cpu=500m,memory=1Gi"})
    page = host()
    assert "CPU peak 900m 500m recommended" in page.shows("sizing", "Memory peak 800Mi")
    page.shows("sizing", "The cluster has no VerticalPodAutoscaler CRD")
    installer.apply(bare.kube, DEFINITIONS)
    try:
        fleet = Fleet(bare, bare.site.account)
        fleet.add("web")
        fleet.vpa("theirs", recommenders=[{"name": "another"}])
        fleet.use(0, "700m", "1Gi", "web")
        fleet.round()
        text = page.shows("sizing", f"/web VPA CPU peak 700m {fleet.recommended('web')['main']['cpu']} recommended")
        assert ("theirs" in text, "CRD" in text) == (False, False)
    finally:
        bare.kube.request("DELETE", CHECKPOINT.path(bare.namespace))
        bare.kube.request("DELETE", VPA.path(bare.namespace))
        for _, definition in DEFINITIONS:
            bare.kube.request("DELETE", CRD.ref_to(definition).path)
        until(lambda: not any(bare.kube.get(CRD.ref_to(definition)) for _, definition in DEFINITIONS))


@pytest.mark.parametrize("target", [{}, {"cpu": 10}, {"cpu": 5000}])
def test_a_plot_has_room_for_its_peak_and_its_recommendation(target):
    cpu, memory = plots.of_history(scene.history(*[(n, 0) for n in range(100, 130)]), target)
    assert [bar.amount for bar in cpu.bars] == list(range(106, 130))
    assert 80 < max(cpu.percent(cpu.peak), cpu.percent(cpu.target or 0)) < 100
    assert memory.percent(memory.peak) == 0


def test_markers_show_without_their_data(bare, host):
    queue = open_queue(f"sqlite:///{bare.folder}/queue.db")
    for number in range(markers.SHOWN + 2):
        queue.put(Wake("stack", "team", f"s{number}").event(), 600 + number)
    queue.put_dead(Resume("cleanup", "", "old", {"token": "hunter2"}).event(), "it was refused")
    page = host()
    text = page.shows("markers", "2 more pending")
    assert re.search("cleanup/old resume.v1 .*Dead it was refused stack/team/s0 wake.v1 due in", text)
    assert "7 pending 1 dead" in page.text("queued")
    assert b"hunter2" not in page.get().data


def test_each_panel_says_by_itself_what_it_lacks(bare, proxy, host):
    scene.stack(bare, "app")
    page = host(bare.site.account_of("ebbtide-stack"), watch_namespace=None, concerns="stack,workspace,scratch")
    assert "/app Ready" in page.shows("stacks", "cannot watch", f"q={bare.namespace}")
    page.shows("sweeps", "does not run the cleanup concern")
    assert 'cannot list resource "nodes"' in page.shows("nodes", "account lacks a right")
    page.shows("live", "reservation unknown")
    page.shows("markers", "The queue is empty")

    proxy.intercept = lambda request: Answer(403) if request.is_watch or "/secrets/" in request.path else None
    scene.run(bare, "app", "app-1", b"hidden")
    page = host(proxy.kubeconfig)
    page.shows("stacks", "This may be out of date")
    page.shows("log", "lacks a right", query := f"stack={bare.namespace}/app")
    page.shows("timeline", "up succeeded", query)
    assert len(lists_of(proxy, STACK)) == 1


def test_a_silent_api_server_holds_up_no_request_and_a_failed_one_is_caught_up_with(bare, proxy, host, monkeypatch):
    monkeypatch.setattr(mirror, "_PAUSE", 0.1)
    answers = threading.Event()
    proxy.intercept = lambda request: answers.wait() and None
    page = host(proxy.kubeconfig, watch_timeout=1)
    assert "Still reading" in page.text("stacks")
    assert "unknown" in page.text("ready")
    answers.set()
    page.shows("stacks", "There are no Stacks yet")
    proxy.intercept = lambda request: Answer(500, {"message": "etcd is down"})
    page.shows("stacks", "This may be out of date. etcd is down")
    scene.stack(bare, "meanwhile")
    proxy.intercept = lambda request: None
    assert "out of date" not in page.shows("stacks", "/meanwhile")


def test_an_odd_object_does_not_take_the_page_down(bare, host):
    scene.stack(bare, "sound")
    scene.stack(bare, "odd", spec={"workspaceTemplate": {"spec": {"podTemplate": {"spec": {"containers": [{}]}}}}})
    page = host()
    assert "/odd Ready" in page.shows("stacks", "/sound Ready")
    stored = scene.history((100, 100)).save()
    stored["hourly"]["cpu"] |= {"9" * 20: 1, "1": 10**400, "2": -5}
    scene.sized_stack(bare, "edited", annotations={names.USAGE: json.dumps(stored)})
    page.shows("sizing", "CPU peak 100m")

    def ran_at(time):
        bare.kube.patch(
            STACK.ref(bare.namespace, "odd"), {"status": {"lastUpdate": {"lastResyncTime": time}}}, "status"
        )

    ran_at("0000-01-01T00:00:00Z")
    assert "/sound Ready" in page.shows("stacks", f"Left out, as a field makes no sense: {bare.namespace}/odd")
    ran_at("0001-01-01T00:00:00+10:00")  # This can be read, but not written out.
    until(lambda: b"Stacks: This could not be read" in page.get().data)
    page.shows("ready", "3 of 3")


def test_a_row_keeps_little_of_a_large_stack():
    ready = {"type": "Ready", "status": "True", "message": "m" * 2000}
    status = {"observedGeneration": 1, "conditions": [ready], "outputs": {"big": "o" * 100_000}}
    row = rows.stack(AllSettings(), {"metadata": {"namespace": "n", "name": "s", "generation": 1}, "status": status})
    assert (row.state, len(repr(row)) < 500) == ("Ready", True)


def test_look_ups_are_shared_and_bounded():
    shared, release, calls = recent.Recent(), threading.Event(), []

    def look_up():
        calls.append(1)
        return release.wait()

    assert all(shared.read(number // 2, look_up, 60, 0).value is None for number in range(1000))
    until(lambda: len(calls) == recent.MOST_AT_ONCE)
    assert len(shared._entries) == recent.MOST_KEPT
    release.set()
    until(lambda: shared.read("again", look_up, 60, 0).value)
    assert shared.read("again", look_up, 60, 0).value
    assert len(calls) == recent.MOST_AT_ONCE + 1
