"""Someone at a terminal who follows the deployment guide."""

import os
import shutil
import subprocess
import sysconfig

from ebbtide.dev import tools
from ebbtide.kube.objects import dig
from tests.shipped import images
from tests.support import helm, manual

RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
#: For a run that lasts until the test lets it go.
HELD = "while ! test -e /tmp/go; do sleep 0.2; done"


class User:
    def __init__(self, node, home):
        self.home, self._kubeconfig = home, node.cluster.kubeconfig
        shutil.copytree(helm.CHART, home / "infra/helm")

    def types(self, script, folder=None):
        path = [helm.program().parent, tools.folder(), sysconfig.get_path("scripts"), os.defpath]
        env = {"PATH": os.pathsep.join(map(str, path)), "HOME": self.home, "KUBECONFIG": self._kubeconfig}
        argv, env["REGISTRY"] = ["bash", "-eo", "pipefail", "-c", script], images.REGISTRY
        done = subprocess.run(argv, env=env, cwd=folder or self.home, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def follows(self, heading, folder=None):
        return self.types(commands(heading), folder)


def commands(heading):
    ((script, _),) = manual.steps(manual.section("docs/guides/deploy.md", heading))
    return script


def await_held(world, name):
    world.until(lambda: dig(world.pod(name), "status", "phase") == "Running")
    world.until(lambda: "sleep" in world.inside("cat /proc/[0-9]*/cmdline 2>/dev/null", name, check=False))
