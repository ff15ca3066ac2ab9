"""One test's namespace on the real node."""

import json
import uuid
from contextlib import contextmanager

from ebbtide.api import conditions
from ebbtide.api.kinds import NAMESPACE, POD, SERVICE_ACCOUNT
from ebbtide.api.merge import merge
from tests.support.node import images
from tests.support.world import World


class PodWorld(World):
    def plain_pod(self, name, script="sleep inf", metadata=None, spec=None, **container):
        """A busybox pod with the one container `main`. `spec` is merged in."""
        self.until(lambda: self.get(SERVICE_ACCOUNT, "default"))
        main = {"name": "main", "image": images.BUSYBOX, "command": ["sh", "-c", script], **container}
        usual = {"containers": [main], "terminationGracePeriodSeconds": 1}
        return self.create(POD, name, metadata, spec=merge(usual, spec or {}))

    def ready(self, name):
        return self.until(lambda: conditions.holds(pod := self.get(POD, name), "Ready") and pod)

    def sh(self, pod, script, *, container="", check=True):
        """What the script prints in the pod."""
        where = [f"--namespace={self.namespace}", f"--container={container}", pod]
        return self.site.kubectl("exec", *where, "--", "sh", "-c", script, check=check)

    def describe(self):
        pods = [f"{pod['metadata']['name']}: {json.dumps(pod['status'])}" for pod in self.all(POD)[:3]]
        events = self.site.kubectl("events", f"--namespace={self.namespace}").splitlines()[-15:]
        return "\n".join([super().describe(), *pods, *events])


@contextmanager
def new_world(node, folder, kind=PodWorld):
    name = f"t-{uuid.uuid4().hex[:8]}"
    world = kind(node, name, node.new_repository(name), folder)
    yield world
    world.clear()
    world.kube.request("DELETE", NAMESPACE.ref("", name).path)
