"""One test's namespace on the real node."""

import json
import uuid
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from ebbtide.kube import conditions
from ebbtide.kube.kinds import NAMESPACE, POD, SERVICE_ACCOUNT
from ebbtide.kube.merge import merge
from ebbtide.resources import names
from ebbtide.resources.kinds import UPDATE
from ebbtide.resources.update.view import UpdateView
from tests.support.node import images
from tests.support.world import World

PROJECT = Path(__file__).with_name("script.tf").read_text()
#: A container's security context for the `restricted` Pod Security level.
CONFINED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "runAsUser": 1000,
    "seccompProfile": {"type": "RuntimeDefault"},
}


class PodWorld(World):
    @cached_property
    def commit(self):
        return self.repository.commit({"main.tf": PROJECT})

    def script_stack(self, script="true", name="app", workspace=None, **spec):
        """A Stack whose runs execute the script."""
        config, template = {"script": script, "folder": None, "word": None}, workspace and {"spec": workspace}
        return self.stack(name, config=config, workspaceTemplate=template, **spec)

    def inside(self, script, name="app", **options):
        """What the script prints in a Stack's workspace."""
        return self.sh(name + names.POD_SUFFIX, script, container=names.MAIN_CONTAINER, **options)

    def finished(self):
        """The complete Updates, oldest first."""
        complete = [update for update in self.all(UPDATE) if UpdateView(update).is_complete]
        return sorted(complete, key=lambda update: update["status"]["startTime"])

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
