"""A one-node cluster whose pods really run. `uv run -m tests.support.node COMMAND` runs a command beside one."""

import os
import subprocess
import tempfile
from pathlib import Path

from ebbtide.dev import tools
from ebbtide.dev.cluster import Cluster
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import kubeconfig
from tests.support.git import Repository
from tests.support.world import Site

NAME = "node-1"
#: Where pods reach the API server and the command's own servers. It is also the Service `kubernetes`.
ADDRESS = "198.51.100.1"
#: The kubelet's disk. Images and writable layers are on another.
DISK = Path("/var/lib/kubelet")
FOLDER_VARIABLE = "TEST_NODE_FOLDER"


class Node(Site):
    """The node that this process was started beside."""

    def __init__(self):
        self.folder = Path(os.environ[FOLDER_VARIABLE])
        cluster = Cluster(Path(tempfile.mkdtemp(dir=self.folder)), tools.folder())
        cluster.kubeconfig, cluster.ca_file = self.folder / "kubeconfig", self.folder / "certs/apiserver.crt"
        super().__init__(cluster, kubeconfig.connect(AllSettings(kubeconfig=str(cluster.kubeconfig), kube_api_qps=0)))

    @staticmethod
    def is_here():
        return FOLDER_VARIABLE in os.environ

    def new_repository(self, name):
        return Repository(self.folder / "git" / name, f"git://{ADDRESS}/{name}")

    def kubectl(self, *args, check=True):
        where = [f"--kubeconfig={self.cluster.kubeconfig}", f"--cache-dir={self.folder}/kubectl"]
        done = subprocess.run([tools.folder() / "kubectl", *where, *args], capture_output=True, text=True, check=False)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done.stdout
