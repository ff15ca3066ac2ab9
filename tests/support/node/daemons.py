"""The control plane, containerd, the kubelet, a git server, and the functions that make workspaces."""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ebbtide.dev import processes, tools
from ebbtide.dev.cluster import Cluster
from ebbtide.kube.objects import dig
from tests.support.commands import serving, started
from tests.support.node import ADDRESS, NAME, images
from tests.support.waiting import until
from tests.support.world import Site

_SOCKET = Path("/run/containerd/containerd.sock")


@contextmanager
def running(folder, evict_below, archives, installed):
    cert, key = _certificate(folder / "certs")
    flags = {
        "etcd": ["--unsafe-no-fsync"],
        "kube-apiserver": [
            "--bind-address=0.0.0.0",
            f"--kubelet-client-certificate={cert}",
            f"--kubelet-client-key={key}",
            "--kubelet-preferred-address-types=InternalIP",
            "--enable-aggregator-routing",  # With no kube-proxy, it goes to a Service's endpoints itself.
        ],
        "kube-controller-manager": [f"--root-ca-file={cert}"],
    }
    cluster = Cluster(folder, tools.folder(), flags)
    cluster.port = 443  # With no kube-proxy, the API server itself answers for its Service.

    def start(program, *args):
        name = Path(program).name
        cluster.processes[name] = processes.start(
            [program, *args], folder / f"{name}.log", {"PATH": os.environ["PATH"]}
        )

    def wait_for(probe):
        until(lambda: cluster.check() or probe())

    with ExitStack() as parts:
        start("containerd", f"--config={_containerd_config(folder)}")
        admin = parts.enter_context(cluster.running(install=installed))
        wait_for(_SOCKET.exists)
        account = f"--kubeconfig={cluster.kubeconfig}"
        start(tools.folder() / "kube-scheduler", account, "--leader-elect=false", "--secure-port=0")
        config = _kubelet_config(folder, cert, key, evict_below)
        identity = [f"--hostname-override={NAME}", f"--node-ip={ADDRESS}"]
        start(tools.folder() / "kubelet", account, f"--config={config}", *identity)
        (folder / "git").mkdir()
        start("git", "daemon", f"--listen={ADDRESS}", f"--base-path={folder}/git", "--export-all")
        for archive in archives:
            subprocess.run(["ctr", "-n=k8s.io", "images", "import", archive], check=True, stdout=subprocess.DEVNULL)
        if installed:
            _start_functions(parts, Site(cluster, admin))
        wait_for(
            lambda: any(not dig(node, "spec", "taints") for node in admin.request("GET", "/api/v1/nodes")["items"])
        )
        yield


def _start_functions(parts, site):
    for concern in ("stack", "workspace"):
        (folder := site.cluster.folder / concern).mkdir()
        only, account = f"--concerns={concern}", site.account_of(f"ebbtide-{concern}")
        server = parts.enter_context(serving(account, folder, only, "--no-watch", "--sweep-interval=5"))
        watcher = f"--kubeconfig={site.account_of('ebbtide-forwarder')}"
        parts.enter_context(started(folder, "forward", only, watcher, f"--sink={server.url}"))


def _certificate(folder):
    """One for all: the cluster's authority, both servers' certificate, and the API server's pass to the kubelet."""
    folder.mkdir()
    cert, key = folder / "apiserver.crt", folder / "apiserver.key"
    kind = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    names = ["-subj", "/O=system:masters/CN=node", "-addext", f"subjectAltName=IP:127.0.0.1,IP:{ADDRESS},DNS:{NAME}"]
    subprocess.run(["openssl", "req", *kind, *names, "-out", cert, "-keyout", key], check=True, capture_output=True)
    return cert, key


def _containerd_config(folder):
    addresses = {"type": "host-local", "subnet": "203.0.113.0/24", "routes": [{"dst": "0.0.0.0/0"}]}
    network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": addresses}]}
    (folder / "cni").mkdir()
    (folder / "cni/pods.conflist").write_text(json.dumps(network))
    (config := folder / "containerd.toml").write_text(f"""
        version = 2
        root = "{folder}/containerd"
        [plugins."io.containerd.internal.v1.opt"]
        path = "{folder}/opt"
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{images.BUSYBOX}"
        cni.bin_dir = "/usr/lib/cni"
        cni.conf_dir = "{folder}/cni"
        disable_hugetlb_controller = true
        restrict_oom_score_adj = true  # Root in a sandbox may not lower it.
    """)
    return config


def _kubelet_config(folder, cert, key, evict_below):
    settings = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{_SOCKET}",
        "tlsCertFile": str(cert),
        "tlsPrivateKeyFile": str(key),
        "authentication": {"x509": {"clientCAFile": str(cert)}},
        "evictionHard": {"nodefs.available": evict_below},
        # There is no registry to pull an image from again.
        "imageGCHighThresholdPercent": 100,
        # What a machine that is not meant for a kubelet needs.
        "failSwapOn": False,
        "makeIPTablesUtilChains": False,
        "oomScoreAdj": 0,
        "resolvConf": "",
        "volumePluginDir": f"{folder}/volume-plugins",
        # Tests should not have to wait.
        "crashLoopBackOff": {"maxContainerRestartPeriod": "2s"},
        "featureGates": {"KubeletCrashLoopBackOffMax": True},
        "evictionPressureTransitionPeriod": "1s",
        "nodeStatusUpdateFrequency": "2s",
        "volumeStatsAggPeriod": "2s",
    }
    (config := folder / "kubelet.json").write_text(json.dumps(settings))
    return config
