"""What the other tests here rely on."""

import os

import pytest

from ebbtide.kube.kinds import POD
from ebbtide.kube.objects import dig
from tests.support.node import DISK, NAME


def test_a_pod_runs_is_measured_and_is_resized_in_place(real):
    def memory(amount):
        return {"requests": {"memory": amount}, "limits": {"memory": amount}}

    volume = {"volumes": [{"name": "scratch", "emptyDir": {}}]}
    mounts = [{"name": "scratch", "mountPath": "/scratch"}]
    real.plain_pod("one", spec=volume, volumeMounts=mounts, resources=memory("32Mi"))
    real.ready("one")
    assert int(real.sh("one", "stat -f -c %b /scratch")) == os.statvfs(DISK).f_blocks

    resize = [{"op": "replace", "path": "/spec/containers/0/resources", "value": memory("48Mi")}]
    real.kube.patch(POD.ref(real.namespace, "one"), resize, "resize")
    real.until(lambda: int(real.sh("one", "cat /sys/fs/cgroup/memory/memory.limit_in_bytes")) == 48 << 20)
    assert real.get(POD, "one")["status"]["containerStatuses"][0]["restartCount"] == 0

    def measured():
        pods = real.kube.request("GET", f"/api/v1/nodes/{NAME}/proxy/stats/summary")["pods"] or ()
        return any(
            dig(pod, "memory", "workingSetBytes") for pod in pods if pod["podRef"]["namespace"] == real.namespace
        )

    real.until(measured)


@pytest.mark.usefixtures("node")
def test_the_node_cannot_change_the_settings_of_the_kernel():
    assert not os.access("/proc/sys/vm/swappiness", os.W_OK)
