"""Work that every platform must get done. That of `sizing` and `scratch` is the demo's, on its simulated node."""

import time
from contextlib import ExitStack, contextmanager

from ebbtide.common.documents import read_file
from ebbtide.dev import simulated
from ebbtide.dev.simulated import Use
from ebbtide.install import installer
from ebbtide.kube.kinds import CRD, NODE, POD, SERVICE_ACCOUNT
from ebbtide.kube.objects import dig, is_deleting
from ebbtide.resources.kinds import CHECKPOINT, PROGRAM, SCRATCH_POLICY, SCRATCH_PRESSURE, VPA, WORKSPACE
from ebbtide.resources.sizing.workloads import WORKLOADS
from tests.install.pods import ROOT

GIB = 2**30
DEPLOYMENT, REPLICA_SET = (
    next(kind for kind in WORKLOADS if kind.name == name) for name in ("Deployment", "ReplicaSet")
)
(_, VPA_DEFINITION), *_ = read_file(ROOT / "examples/sizing/crds.yaml")
_DEPLOYMENT, _VPA, _POLICY = (obj for _, obj in read_file(ROOT / "examples/simulated/shop.yaml"))
#: For a pod that the node, with its 8Gi, cannot hold.
OVERSIZED = {
    "containers": [{"name": "main", "image": "i"}],
    "volumes": [{"name": "v", "emptyDir": {"sizeLimit": "9Gi"}}],
}


class Shop:
    def __init__(self, world, node):
        self.world, self.node = world, node
        world.until(lambda: world.get(SERVICE_ACCOUNT, "default"))
        world.create(DEPLOYMENT, "shop", spec=_DEPLOYMENT["spec"])
        world.until(lambda: len(node.pods()) == 2)
        node.start_pods()
        node.report(time.time(), [Use(500, GIB, 4 * GIB), Use(500, GIB, 5 * GIB)])
        self._heavier = node.pods()[1]["metadata"]["name"]

    def ask_for_sizing(self):
        self.world.create(VPA, "shop", spec=_VPA["spec"])

    def await_recommendation(self):
        (web,) = self.world.until(
            lambda: dig(self.world.get(VPA, "shop"), "status", "recommendation", "containerRecommendations")
        )
        assert web["target"]["cpu"] == "587m"  # The end of the bucket of 500m, and the margin.
        assert self.world.get(CHECKPOINT, "shop")

    def ask_for_eviction(self):
        self.world.kube.create(SCRATCH_POLICY, _POLICY | {"spec": _POLICY["spec"] | {"mode": "EvictPods"}})

    def await_eviction(self):
        going = self.world.until(lambda: [pod["metadata"]["name"] for pod in self.node.pods() if is_deleting(pod)])
        assert going == [self._heavier]


@contextmanager
def open_node(world):
    with simulated.simulated_node(world.kube, world.site.cluster.ca_file) as node:
        try:
            yield node
        finally:
            world.delete(NODE, simulated.NAME)


@contextmanager
def open_shop(world):
    """It leaves the cluster as it was, also without the VPA's CRD."""
    with ExitStack() as undo:
        if world.kube.get(CRD.ref_to(VPA_DEFINITION)) is None:
            installer.apply(world.kube, [(CRD, VPA_DEFINITION)])
            undo.callback(world.gone, CRD, VPA_DEFINITION["metadata"]["name"])
            undo.callback(world.delete, CRD, VPA_DEFINITION["metadata"]["name"])
        node = undo.enter_context(open_node(world))
        for kind in (POD, REPLICA_SET, DEPLOYMENT, CHECKPOINT, VPA, SCRATCH_PRESSURE, SCRATCH_POLICY):
            path = kind.path(world.namespace if kind.namespaced else "")
            undo.callback(world.kube.request, "DELETE", path, {"gracePeriodSeconds": 0})
        yield Shop(world, node)


def publish_a_late_program(world):
    """Only `source`, whose object has no namespace, can tell the Stack of it."""
    world.stack(projectRepo=None, commit=None, programRef={"name": "late"})
    world.condition("Stalled")
    world.create(PROGRAM, "late", program={"outputs": {"word": "one"}})
    world.until(lambda: world.get(WORKSPACE))
