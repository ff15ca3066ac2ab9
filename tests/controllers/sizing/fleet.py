"""VPAs, their pods and their usage in a real cluster, and a recommender that is run one marker at a time."""

import os
import time
from collections import deque
from pathlib import Path

from ebbtide.common.documents import read_file
from ebbtide.common.times import format_time
from ebbtide.controllers import sizing
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import conditions, kubeconfig
from ebbtide.kube.kinds import CRD, POD, SERVICE_ACCOUNT
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import dig
from ebbtide.recommender.tuning import Tuning
from ebbtide.resources.kinds import CHECKPOINT, POD_METRICS, VPA
from ebbtide.resources.sizing.view import CheckpointView
from ebbtide.resources.sizing.workloads import DEPLOYMENT
from ebbtide.runtime import hints
from ebbtide.runtime.controller import Context
from ebbtide.runtime.dispatch import Dispatcher

ROOT = Path(__file__).parents[3]
#: The stand-ins, unless the variable names a file with the VPA's own CRDs.
VPA_CRDS = Path(os.environ.get("VPA_CRDS") or ROOT / "examples/sizing/crds.yaml")


def vpa_definitions():
    return [(CRD, crd) for _, crd in read_file(VPA_CRDS)]


def definition(kind, **version):
    """A kind that takes any fields. For PodMetrics, the API server then serves the usage that a test gives it."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version |= {"name": kind.api_version.partition("/")[2], "served": True, "storage": True, "schema": schema}
    names = {"kind": kind.name, "plural": kind.plural}
    metadata = {"name": f"{kind.plural}.{kind.group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}}
    return CRD, CRD.new(
        metadata, spec={"group": kind.group, "scope": "Namespaced", "names": names, "versions": [version]}
    )


DEFINITIONS = [*vpa_definitions(), definition(POD_METRICS)]


def pod_spec(containers):
    requests = {"requests": {"cpu": "1", "memory": "2Gi"}}
    return {"containers": [{"name": name, "image": "i", "resources": requests} for name in containers]}


def deployment_spec(name, containers):
    """Paused, so that its only pods are those that a test makes."""
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec(containers)}
    return {"paused": True, "selector": {"matchLabels": {"app": name}}, "template": template}


def vpa_spec(name):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    return {"targetRef": target, "recommenders": [{"name": "ebbtide"}]}


class Fleet:
    def __init__(self, world, config):
        self.world, self.config, self.markers = world, config, deque()
        self.start = int(time.time()) - 3600
        world.until(lambda: world.get(SERVICE_ACCOUNT, "default"))
        self.restart()

    def restart(self, **settings):
        usual = {"kubeconfig": str(self.config), "watch_namespace": self.world.namespace, "recommender_interval": 1}
        settings = AllSettings(**usual | settings)
        context = Context(kubeconfig.connect(settings), settings)
        self.dispatch = Dispatcher(context, [sizing.CONTROLLER], lambda marker, delay: self.markers.append(marker))

    def add(self, name="app", containers=("main",), **spec):
        self.world.create(DEPLOYMENT, name, spec=deployment_spec(name, containers))
        self.pod(name, name, containers)
        return self.vpa(name, **spec)

    def vpa(self, name, **spec):
        return self.world.create(VPA, name, spec=merge(vpa_spec(name), spec))

    def pod(self, name, app="app", containers=("main",), **status):
        self.world.create(POD, name, {"labels": {"app": app}}, spec=pod_spec(containers))
        self.set_pod_status(name, **{"phase": "Running"} | status)

    def set_pod_status(self, name, **status):
        self.world.kube.patch(POD.ref(self.world.namespace, name), {"status": status}, "status")

    def use(self, minute, cpu="500m", memory="1Gi", pod="app", containers=("main",)):
        usage = [{"name": name, "usage": {"cpu": cpu, "memory": memory}} for name in containers]
        metadata = {"name": pod, "labels": {"app": pod}}
        body = POD_METRICS.new(metadata, timestamp=format_time(self.start + 60 * minute), containers=usage)
        self.world.kube.apply(POD_METRICS.ref(self.world.namespace, pod), body)

    def resync(self):
        self.dispatch(hints.Resync().event())

    def step(self):
        self.dispatch(self.markers.popleft())

    def finish(self):
        while self.markers:
            self.step()

    def run_pass(self):
        self.resync()
        self.finish()

    def histories(self, name="app"):
        checkpoint = self.world.get(CHECKPOINT, name)
        return checkpoint and CheckpointView(checkpoint).histories(Tuning())

    def recommended(self, name="app", field="target"):
        entries = dig(self.world.get(VPA, name), "status", "recommendation", "containerRecommendations") or ()
        return {entry["containerName"]: entry[field] for entry in entries}

    def condition(self, type_, name="app"):
        return conditions.find(self.world.get(VPA, name), type_)
