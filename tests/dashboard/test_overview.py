"""What each panel of the front page says, and how it degrades."""

import json
import re

from ebbtide.dashboard import cache
from ebbtide.dashboard.overview import markers, stacks
from ebbtide.hosts.settings import AllSettings
from ebbtide.install import installer
from ebbtide.kube.kinds import CRD
from ebbtide.resources import names
from ebbtide.resources.kinds import CHECKPOINT, CLEANUP_POLICY, STACK, VPA, WORKSPACE
from ebbtide.resources.stack.view import StackView
from ebbtide.runtime.hints import Resume, Wake
from ebbtide.runtime.queues import open_queue
from tests.controllers.scratch import builders
from tests.controllers.sizing.fleet import DEFINITIONS, Fleet
from tests.dashboard import scene
from tests.support import litter
from tests.support.kubelets import Kubelet
from tests.support.proxy import Answer
from tests.support.waiting import until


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


def test_a_cleanup_pass_shows_its_progress_and_a_node_its_scratch(bare, host):
    litter.litter(bare, 6)
    sweeper = litter.Stepper(bare, bare.site.cluster.kubeconfig)
    sweeper.start(pageSize=2, dryRun=True)
    sweeper.finish()
    with Kubelet(bare, bare.namespace) as kubelet:
        kubelet.run("heavy", 600, builders.spec(builders.container(request="950Mi")))
        page = host(watch_namespace=None)
        page.shows("nodes", f"{bare.namespace} Overcommitted 600Mi used, 950Mi claimed of 900Mi")
    page.shows("cleanup", "dry run Ready 6 scanned, 6 matched, 0 deleted just now · next due in 2")
    bare.patch(CLEANUP_POLICY, bare.namespace, spec={"maxDeletes": 9})
    sweeper.tick()
    sweeper.step()
    sweeper.step()
    assert re.search("Sweeping [24] of about 6 scanned", page.shows("cleanup", "step 2"))
    bare.patch(CLEANUP_POLICY, bare.namespace, spec={"interval": "0s"})
    page.shows("cleanup", "spec.interval")


def test_usage_is_plotted_against_what_the_controllers_recommend(bare, host, monkeypatch):
    monkeypatch.setattr(cache, "_PAUSE_IF_REFUSED", 0.2)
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
        fleet.run_pass()
        text = page.shows("sizing", f"/web VPA CPU peak 700m {fleet.recommended('web')['main']['cpu']} recommended")
        assert ("theirs" in text, "CRD" in text) == (False, False)
    finally:
        bare.kube.request("DELETE", CHECKPOINT.path(bare.namespace))
        bare.kube.request("DELETE", VPA.path(bare.namespace))
        for _, definition in DEFINITIONS:
            bare.kube.request("DELETE", CRD.ref_to(definition).path)
        until(lambda: not any(bare.kube.get(CRD.ref_to(definition)) for _, definition in DEFINITIONS))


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
    page.shows("cleanup", "does not run the cleanup controller")
    assert 'cannot list resource "nodes"' in page.shows("nodes", "account lacks a right")
    page.shows("live", "reservation unknown")
    page.shows("markers", "The queue is empty")

    proxy.intercept = lambda request: Answer(403) if request.is_watch or "/secrets/" in request.path else None
    scene.run(bare, "app", "app-1", b"hidden")
    page = host(proxy.kubeconfig)
    page.shows("stacks", "This may be out of date")
    page.shows("log", "lacks a right", query := f"stack={bare.namespace}/app")
    page.shows("timeline", "up succeeded", query)
    assert len(scene.lists_of(proxy, STACK)) == 1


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
    stack = StackView({"metadata": {"namespace": "n", "name": "s", "generation": 1}, "status": status})
    row = stacks.to_row(AllSettings(), stack)
    assert (row.state, len(repr(row)) < 500) == ("Ready", True)
