"""What a pass makes of a VPA."""

import json
import subprocess
import time

import pytest
import yaml

from ebbtide.common.times import format_time
from ebbtide.install import installer
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import EVENT, POD, Kind
from ebbtide.recommender import v3
from ebbtide.recommender.amounts import from_quantities
from ebbtide.recommender.history import History
from ebbtide.recommender.tuning import DAY, Tuning
from ebbtide.resources.kinds import CHECKPOINT, VPA, VPA_CHECKPOINT
from ebbtide.resources.sizing.workloads import CRON_JOB, DEPLOYMENT, REPLICA_SET
from ebbtide.runtime import hints
from tests.controllers.sizing.fleet import definition, deployment_spec, pod_spec
from tests.support.proxy import Answer

#: What the VPA makes of 500m and 1Gi.
USUAL = {"cpu": "587m", "memory": "1238659775"}
GI = 2**30


def test_a_pass_writes_what_the_updater_reads_and_then_nothing(fleet, bare, proxy):
    fleet.add()
    fleet.add("theirs", recommenders=[{"name": "another"}])
    fleet.run_pass()
    assert (fleet.condition("RecommendationProvided").status, fleet.histories()) == (False, None)
    fleet.use(0)
    fleet.run_pass()
    status = bare.get(VPA)["status"]
    assert status["recommendation"]["containerRecommendations"] == [
        {
            "containerName": "main",
            "target": USUAL,
            "uncappedTarget": USUAL,
            "lowerBound": {"cpu": "25m", "memory": "250Mi"},
            "upperBound": {"cpu": "100G", "memory": "97656250000Ki"},
        }
    ]
    assert [(each["type"], each["status"]) for each in status["conditions"]] == [("RecommendationProvided", "True")]
    assert "status" not in bare.get(VPA, "theirs")
    proxy.requests.clear()
    fleet.run_pass()
    fleet.dispatch(hints.Changed.of(VPA.ref(bare.namespace, "app")).event())
    assert (proxy.writes(), list(fleet.markers)) == ([], [])


def test_a_new_or_edited_vpa_does_not_wait_for_a_pass(fleet, bare):
    fleet.add(containers=("main", "side"))
    fleet.use(0, containers=("main", "side", "an-init-container"))
    changed = hints.Changed.of(VPA.ref(bare.namespace, "app")).event()
    fleet.dispatch(changed)
    fleet.finish()
    assert fleet.recommended() == {"main": USUAL, "side": USUAL}
    policies = [{"containerName": "*", "maxAllowed": {"cpu": "100m"}}, {"containerName": "side", "mode": "Off"}]
    bare.patch(VPA, spec={"resourcePolicy": {"containerPolicies": policies}})
    fleet.dispatch(changed)
    fleet.finish()
    assert fleet.recommended() == {"main": USUAL | {"cpu": "100m"}}
    assert fleet.recommended(field="uncappedTarget") == {"main": USUAL}


def test_the_days_peak_outlives_a_restart_and_nothing_is_lost_on_the_way(fleet):
    fleet.add()
    never_stopped = History.new(Tuning())
    for minute, (millicores, memory) in enumerate([(500, GI), (31, 100 * 2**20), (1700, 100 * 2**20)]):
        fleet.use(minute, f"{millicores}m", str(memory))
        fleet.restart()
        fleet.run_pass()
        never_stopped.add_cpu("app", fleet.start + 60 * minute, millicores)
        never_stopped.add_memory("app", fleet.start + 60 * minute, memory)
    assert fleet.histories() == {"main": never_stopped}
    assert fleet.recommended()["main"]["memory"] == USUAL["memory"]


@pytest.mark.parametrize("part", ["/deployments", "/sizingcheckpoints", "/api/v1/"])
def test_a_failed_look_up_leaves_history_and_status_alone(fleet, proxy, part):
    fleet.add()
    fleet.use(0)
    fleet.run_pass()
    fleet.use(1)
    fleet.resync()
    proxy.requests.clear()
    proxy.once(lambda request: part in request.path, lambda request: Answer(500))
    with pytest.raises(ApiError):
        fleet.dispatch(fleet.markers[0])
    assert proxy.writes() == []
    fleet.finish()
    assert fleet.histories()["main"].count == 2


def test_a_target_that_is_gone_for_a_while_keeps_its_history(fleet, bare):
    fleet.add()
    fleet.use(0)
    fleet.run_pass()
    before, spec = bare.get(CHECKPOINT), bare.get(DEPLOYMENT)["spec"]
    bare.delete(DEPLOYMENT)
    fleet.run_pass()
    assert fleet.condition("ConfigUnsupported").message == "Deployment app does not exist"
    assert (fleet.condition("NoPodsMatched").status, fleet.recommended()) == (True, {"main": USUAL})
    bare.create(DEPLOYMENT, "app", spec=spec)
    fleet.run_pass()
    assert (fleet.condition("ConfigUnsupported"), fleet.condition("NoPodsMatched")) == (None, None)
    assert bare.get(CHECKPOINT) == before


def test_a_vpa_that_is_pointed_at_another_workload_starts_afresh(fleet, bare):
    fleet.add()
    fleet.use(0)
    fleet.run_pass()
    bare.create(DEPLOYMENT, "renamed", spec=deployment_spec("app", ["main"]))
    bare.create(DEPLOYMENT, "other", spec=deployment_spec("other", ["main"]))
    fleet.pod("other", "other")
    for target, recommended in [("typo", {"main": USUAL}), ("other", {}), ("renamed", {"main": USUAL})]:
        bare.patch(VPA, spec={"targetRef": {"name": target}})
        fleet.run_pass()
        assert (fleet.recommended(), fleet.histories()["main"].count) == (recommended, 1)
    bare.patch(VPA, spec={"targetRef": {"name": "other"}})
    for minute in (1, 2):
        fleet.use(minute, "1m", "1Mi", "other")
        fleet.run_pass()
    assert (fleet.recommended(), fleet.histories()["main"].count) == ({"main": {"cpu": "25m", "memory": "250Mi"}}, 2)


def test_a_404_for_the_checkpoints_does_not_pass_for_an_empty_history(fleet, proxy):
    fleet.add()
    fleet.use(0)
    fleet.run_pass()
    fleet.world.delete(POD)
    fleet.resync()
    proxy.once(lambda request: "/sizingcheckpoints" in request.path, lambda request: Answer(404))
    fleet.finish()
    assert fleet.recommended() == {"main": USUAL}


def test_a_renamed_container_is_listed_alone_with_the_whole_minimum(fleet, bare):
    fleet.add(containers=("old",))
    fleet.use(0, "1m", "1Mi", containers=("old",))
    fleet.run_pass()
    bare.delete(POD)
    fleet.pod("app-2", containers=("new",))
    fleet.use(1, "1m", "1Mi", "app-2", ("new",))
    fleet.run_pass()
    assert fleet.recommended() == {"new": {"cpu": "25m", "memory": "250Mi"}}


def test_kills_and_evictions_count_once(fleet, bare, proxy):
    fleet.add()
    fleet.use(0)
    killed = {"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": format_time(fleet.start + 5)}}
    container = {"name": "main", "image": "i", "imageID": "", "ready": False, "restartCount": 1, "lastState": killed}
    fleet.set_pod_status("app", containerStatuses=[container])
    fleet.pod("evicted", phase="Failed", reason="Evicted")
    annotations = {"offending_containers": "main", "offending_containers_usage": "5Gi", "starved_resource": "memory"}
    about = {"kind": "Pod", "namespace": bare.namespace, "name": "evicted"}
    bare.create(EVENT, "evicted.1", {"annotations": annotations}, reason="Evicted", involvedObject=about)
    fleet.run_pass()
    peaks = {pod: track.peak for pod, track in fleet.histories()["main"].tracks.items()}
    assert peaks == {"app": int(1.2 * 2 * GI), "evicted": 6 * GI}
    assert from_quantities(fleet.recommended()["main"])["memory"] > 6 * GI
    proxy.requests.clear()
    fleet.run_pass()
    assert proxy.writes() == []


def test_samples_that_cannot_be_true_enter_no_history(fleet):
    fleet.add()
    for minute, cpu, memory in [(0, "-1m", "-1"), (1, "NaN", "0"), (10**6, "1", "1Gi")]:
        fleet.use(minute, cpu, memory)
        fleet.run_pass()
    assert (fleet.histories(), fleet.recommended()) == (None, {})


def test_without_metrics_the_status_says_why(fleet, proxy):
    fleet.add()
    proxy.intercept = lambda request: Answer(503, {"message": "down"}) if "metrics.k8s.io" in request.path else None
    fleet.run_pass()
    assert fleet.condition("RecommendationProvided").message == "down"


def test_targets_of_other_kinds(fleet, bare):
    rollout = Kind("example.com/v1", "Rollout", "rollouts")
    paths = {"specReplicasPath": ".spec.n", "statusReplicasPath": ".status.n", "labelSelectorPath": ".status.selector"}
    installer.apply(bare.kube, [definition(rollout, subresources={"scale": paths})])
    owner = bare.create(rollout, "app", spec={"n": 1}, status={"selector": "app in (app, b),!canary"})
    template = {"metadata": {"labels": {"app": "app"}}, "spec": pod_spec(["main"]) | {"restartPolicy": "Never"}}
    job = {"spec": {"template": template}}
    bare.create(CRON_JOB, "app", spec={"schedule": "@yearly", "suspend": True, "jobTemplate": job})
    template = {"metadata": {"labels": {"app": "x"}}, "spec": pod_spec(["main"])}
    owned = {"replicas": 0, "selector": {"matchLabels": {"app": "x"}}, "template": template}
    bare.create(REPLICA_SET, "app", {"ownerReferences": [rollout.owner_reference(owner)]}, spec=owned)
    fleet.pod("app")
    fleet.use(0)
    for kind in (rollout, CRON_JOB, REPLICA_SET, Kind("example.com/v9", "Nothing", "")):
        fleet.vpa(kind.name.lower(), targetRef={"apiVersion": kind.api_version, "kind": kind.name, "name": "app"})
    fleet.run_pass()
    assert fleet.recommended("rollout") == fleet.recommended("cronjob") == {"main": USUAL}
    assert (
        "not the topmost controller; target Rollout app" in fleet.condition("ConfigUnsupported", "replicaset").message
    )
    assert "no kind Nothing" in fleet.condition("ConfigUnsupported", "nothing").message


def test_a_checkpoint_of_a_newer_release_is_never_overwritten(fleet, bare):
    fleet.add()
    fleet.use(0)
    newer = bare.create(CHECKPOINT, "app", spec={"histories": json.dumps({"main": {"version": 2}})})
    fleet.run_pass()
    assert "version 2" in fleet.condition("ConfigUnsupported").message
    assert bare.get(CHECKPOINT) == newer


def test_moving_in_from_the_vpa_and_back_out(fleet, bare, programs):
    theirs = History.new(Tuning())
    for minute in range(-2 * 1440, 1):
        theirs.add_cpu("gone", fleet.start + 60 * minute, 500)
        theirs.add_memory("gone", fleet.start + 60 * minute, GI)
    for name, container in (("a-b", "c"), ("a", "b-c")):
        fleet.add(name, (container,))
        fleet.use(0, "10m", "1Mi", name, (container,))
    spec = {"vpaObjectName": "a-b", "containerName": "c"}
    bare.create(VPA_CHECKPOINT, "a-b-c", spec=spec, status=v3.export(theirs, time.time() + 2 * DAY))
    fleet.run_pass()
    assert (fleet.recommended("a-b"), fleet.histories("a-b")["c"].count) == ({"c": USUAL}, theirs.count)
    assert fleet.histories("a")["b-c"].count == 1

    # An apply would merge the buckets of both checkpoints.
    bare.patch(VPA_CHECKPOINT, "a-b-c", status={"cpuHistogram": {"bucketWeights": {"100": 10000}}})
    kubectl = [programs / "kubectl", f"--kubeconfig={bare.site.cluster.kubeconfig}", f"--cache-dir={bare.folder}"]
    exported = bare.cli("recommend", "--export-checkpoints").stdout
    subprocess.run([*kubectl, "replace", "--force", "-f", "-"], input=exported, text=True, check=True)
    stored = {each["spec"]["vpaObjectName"]: each for each in bare.all(VPA_CHECKPOINT)}
    assert stored["a-b"]["metadata"]["name"] == "a-b-c" != stored["a"]["metadata"]["name"]
    bare.delete(CHECKPOINT, "a-b")
    bare.patch(VPA, "a-b", spec={"updatePolicy": {"updateMode": "Off"}})
    fleet.run_pass()
    assert (fleet.recommended("a-b"), fleet.histories("a-b")["c"].count) == ({"c": USUAL}, theirs.count)


def test_the_command_reports_and_its_patch_applies(fleet, bare):
    fleet.add()
    fleet.pod("injected", containers=("main", "mesh"))
    fleet.use(0)
    fleet.use(0, pod="injected", containers=("mesh",))
    fleet.run_pass()
    assert json.loads(bare.cli("recommend", "app", "-ojson").stdout) == bare.get(VPA)["status"]["recommendation"]
    table = bare.cli("recommend").stdout.splitlines()
    assert table[1].split() == [
        f"{bare.namespace}/app",
        "main",
        "cpu",
        "2",
        "1000m",
        "500m",
        "587m",
        "0s,",
        "too",
        "little",
        "█",
    ]
    assert table[-1] == "Could save 1239m cpu and 2601Mi memory over all pods."
    done = bare.cli("recommend", "app", "--patch")
    assert "mesh is not in the pod template" in done.stderr
    path, strategic = DEPLOYMENT.ref(bare.namespace, "app").path, "application/strategic-merge-patch+json"
    patched = bare.kube.request("PATCH", path, yaml.safe_load(done.stdout), content_type=strategic)
    assert patched["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"] == {
        "cpu": "600m",
        "memory": "1216Mi",
    }
