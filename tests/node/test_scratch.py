"""The scratch controller beside a real kubelet, under the account `ebbtide-scratch`."""

import json
import os

import pytest

from ebbtide.common.quantities import parse_quantity
from ebbtide.controllers.scratch.report import gather
from ebbtide.kube import conditions
from ebbtide.kube.kinds import EVENT, NODE, POD
from ebbtide.kube.objects import dig
from ebbtide.pods import storage
from ebbtide.resources import names
from ebbtide.resources.kinds import SCRATCH_POLICY, SCRATCH_PRESSURE, STACK, WORKSPACE
from tests.controllers.scratch.builders import MI, STORAGE
from tests.controllers.scratch.driver import Driver, set_policy
from tests.support.commands import ebbtide
from tests.support.node import DISK, NAME, images
from tests.support.node.world import CONFINED

MOUNT = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}


def volume(**empty_dir):
    return {"volumes": [{"name": "data", "emptyDir": empty_dir}]}


@pytest.fixture
def controller(node):
    return Driver(node.account_of("ebbtide-scratch"))


def test_the_figures_are_the_kubelets_and_the_scheduler_does_the_fitting(real, node, controller):
    writer = {
        "name": "proxy",
        "image": images.BUSYBOX,
        "command": ["sh", "-c", "head -c 5m /dev/zero >/layer; sleep inf"],
    }
    given = volume(sizeLimit="1Gi") | {"initContainers": [writer | {"restartPolicy": "Always"}]}
    covered = storage.covered(given | {"containers": [{"name": "main", **MOUNT}]})
    real.plain_pod("first", "fallocate -l 30M /data/file; sleep inf", spec=covered)
    real.ready("first")
    real.plain_pod("second", spec=covered)
    assert (
        f"Insufficient {STORAGE}"
        in real.until(lambda: conditions.find(real.get(POD, "second"), "PodScheduled")).message
    )

    def measured():
        pods = [
            pod for pod in gather(controller.context, "", 100)["heaviestPods"] if pod["namespace"] == real.namespace
        ]
        return next((pod for pod in pods if (pod["used"] or 0) >= 30 * MI and pod["usedOnImageDisk"] >= 5 * MI), None)

    pod = real.until(measured)
    assert (pod["claimed"], pod["used"] // MI, pod["usedOnImageDisk"] // MI) == (1024 * MI, 30, 5)

    done = ebbtide("scratch", "report", "-ojson", f"--kubeconfig={node.cluster.kubeconfig}")
    (reported,), disk = json.loads(done.stdout)["nodes"], os.statvfs(DISK)
    threshold = dig(
        node.admin.request("GET", f"{NODE.ref('', NAME).path}/proxy/configz"), "kubeletconfig", "evictionHard"
    )
    assert reported["capacity"] == disk.f_blocks * disk.f_frsize
    assert reported["allocatable"] == reported["capacity"] - parse_quantity(threshold["nodefs.available"])
    assert reported["allocatable"] == parse_quantity(
        node.admin.get(NODE.ref("", NAME))["status"]["allocatable"][STORAGE]
    )
    assert reported["used"] >= pod["used"]


@pytest.mark.whole_node
def test_a_pod_that_fills_the_disk_makes_the_idle_workspace_go_first_while_a_run_finishes(real, node, controller):
    real.script_stack("fallocate -l 50M /share/ballast", "idle", annotations={names.SCRATCH_SIZE: "500Mi"})
    real.script_stack("fallocate -l 200M /share/ballast; until test -e /share/go; do sleep 0.1; done", "busy")
    real.condition("Ready", name="idle")
    sized = real.pod("idle")["spec"]
    assert storage.request(sized) == storage.size_limits(sized)["share"] == 500 * MI
    real.until(lambda: real.inside("ls /share/ballast", "busy", check=False))
    running = real.pod("busy")["metadata"]["uid"]
    disk = os.statvfs(DISK)
    # It leaves more than the kubelet's own threshold.
    filler = f"fallocate -l {disk.f_bavail * disk.f_frsize - 400 * MI} /data/file; sleep inf"
    real.plain_pod("hog", filler, spec=volume(), securityContext=CONFINED, **MOUNT)
    real.until(lambda: os.statvfs(DISK).f_bavail * disk.f_frsize < 500 * MI)
    try:
        set_policy(node.admin, "all", threshold="900Mi", mode="EvictPods", evictPodsWithoutController=True)
        real.until(lambda: controller.resync() or real.get(WORKSPACE, "idle") is None)
        assert "deletionTimestamp" not in real.get(POD, "hog")["metadata"]
        real.until(lambda: controller.resync() or real.get(POD, "hog") is None)
    finally:
        for kind in (SCRATCH_POLICY, SCRATCH_PRESSURE):
            node.admin.request("DELETE", kind.path())

    ours = {e["involvedObject"]["name"]: e["reason"] for e in real.all(EVENT) if e["reason"].startswith("Scratch")}
    assert ours == {"idle": "ScratchWorkspaceReclaimed", "hog": "ScratchEvicted"}
    assert (real.pod("idle"), conditions.holds(real.get(STACK, "idle"), "Ready")) == (None, True)
    real.until(lambda: os.statvfs(DISK).f_bavail * disk.f_frsize > 900 * MI)
    real.inside("touch /share/go", "busy")
    real.ended(name="busy")
    assert real.pod("busy")["metadata"]["uid"] == running
