"""Things to clean up, and a way to run the cleanup function one marker at a time."""

import json
import re
from collections import deque

from ebbtide.controllers import cleanup
from ebbtide.hosts.settings import AllSettings
from ebbtide.install import installer
from ebbtide.kube import conditions, kubeconfig
from ebbtide.kube.kinds import CONFIG_MAP, CRD, POD, SERVICE_ACCOUNT, Kind
from ebbtide.kube.merge import merge
from ebbtide.resources.kinds import CLEANUP_POLICY, DELETION
from ebbtide.runtime import hints
from ebbtide.runtime.controller import Context
from ebbtide.runtime.dispatch import Dispatcher
from tests.support.commands import ebbtide

ENDPOINT = Kind("cilium.io/v2", "CiliumEndpoint", "ciliumendpoints")
SEE_ALL = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]}
ORPHANS = {"orphanOf": {"apiVersion": "v1", "kind": "Pod", "byName": True}}


def define(kube, kind):
    """A kind that takes any fields."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": kind.api_version.partition("/")[2], "served": True, "storage": True, "schema": schema}
    names = {"kind": kind.name, "plural": kind.plural}
    spec = {"group": kind.group, "scope": "Namespaced", "names": names, "versions": [version]}
    installer.apply(kube, [(CRD, CRD.new({"name": f"{kind.plural}.{kind.group}"}, spec=spec))])


def make_pod(world, name, metadata=None, status=None, **spec):
    world.until(lambda: world.get(SERVICE_ACCOUNT, "default"))
    pod = world.create(POD, name, metadata, spec={"containers": [{"name": "main", "image": "i"}]} | spec)
    return world.kube.patch(POD.ref_to(pod), {"status": status}, "status") if status else pod


def is_delete(request):
    """Of anything but a copy."""
    return request.method == "DELETE" and DELETION.plural not in request.path


def litter(world, count, kind=CONFIG_MAP):
    return [world.create(kind, f"o{number:02}")["metadata"]["name"] for number in range(count)]


def left(world, kind=CONFIG_MAP):
    return [obj["metadata"]["name"] for obj in world.all(kind) if "deletionTimestamp" not in obj["metadata"]]


def policy(world, **spec):
    """For the orphaned ConfigMaps of the test's namespace, and named after it."""
    target = {"apiVersion": "v1", "kind": "ConfigMap", "namespaces": [world.namespace], "labelSelector": "*"}
    usual = {"target": target, "when": ORPHANS}
    return CLEANUP_POLICY.new({"name": world.namespace}, spec=merge(usual, spec))


def gc(world, *args, config=None, code=0):
    """The JSON report of `gc run`. A policy among the arguments is put in a file."""
    (file := world.folder / "policy.json").write_text("".join(json.dumps(arg) for arg in args if isinstance(arg, dict)))
    args = [file if isinstance(arg, dict) else arg for arg in args]
    done = ebbtide("gc", "run", *args, "-ojson", f"--kubeconfig={config or world.site.cluster.kubeconfig}", code=code)
    said = re.sub(r"So far: .*\n", "", done.stderr)  # Only a slow machine shows progress.
    return (json.loads(done.stdout) if done.stdout else {}) | {"stderr": said}


def undo(world, command, *args, config=None, code=0):
    """What `gc history` or `gc restore` lists."""
    flags = "-ojson", f"--kubeconfig={config or world.site.cluster.kubeconfig}"
    done = ebbtide("gc", command, *args, *flags, code=code)
    return next(iter(json.loads(done.stdout).values())) if done.stdout else done.stderr


class Stepper:
    """Holds the markers that the function stores, for the test to deliver, double or lose."""

    def __init__(self, world, config, **settings):
        self.world, self.markers, self.timers = world, deque(), []
        settings = AllSettings(kubeconfig=str(config), **{"cleanup_pages": 1} | settings)
        self.dispatch = Dispatcher(Context(kubeconfig.connect(settings), settings), [cleanup.CONTROLLER], self._store)

    def _store(self, marker, delay):
        (self.markers if marker.get_type() == hints.RESUME else self.timers).append(marker)

    def start(self, **spec):
        self.world.kube.create(CLEANUP_POLICY, policy(self.world, **spec))
        self.tick()

    def start_deleting(self, **spec):
        """Goes on to where the count has ended."""
        self.start(**spec)
        while self.markers[0].get_data()["progress"]["counting"]:
            self.step()

    def tick(self):
        self.dispatch(hints.Wake("cleanup", "", self.world.namespace).event())

    def step(self):
        self.dispatch(marker := self.markers.popleft())
        return marker

    def finish(self):
        while self.markers:
            self.step()
        return self.status()["lastSweep"]

    def status(self):
        return self.world.get(CLEANUP_POLICY, self.world.namespace)["status"]

    def condition(self, type_):
        return conditions.find({"status": self.status()}, type_)
