"""A real control plane on loopback: etcd, the API server and the controller manager."""

import json
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from ebbtide.common.errors import EbbtideError
from ebbtide.dev import processes
from ebbtide.install import installer, manifests
from ebbtide.kube import kubeconfig
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj
from ebbtide.kube.settings import ClusterSettings

_START_SECONDS = 120
# etcd has no authentication, so it listens on sockets in our private folder. It wants them named like host:port.
_ETCD, _ETCD_PEER = "unix://etcd:0", "unix://peer:0"
# That one would fail a local pod which is saving its state, as one that is stopping and has no node.
CONTROLLERS = "--controllers=*,-pod-garbage-collector-controller"


class Cluster:
    def __init__(self, folder: Path, tools: Path, flags: Mapping[str, Sequence[str]] | None = None) -> None:
        """`flags` has further ones for each program."""
        self.folder, self.kubeconfig = folder, folder / "kubeconfig"
        self.port, self.token, self.ca_file = free_port(), secrets.token_hex(), folder / "certs/apiserver.crt"
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self._tools, self._flags = tools, {"kube-controller-manager": [CONTROLLERS], **(flags or {})}

    @contextmanager
    def running(self, first: Sequence[tuple[Kind, Obj]] = (), *, install: bool = True) -> Iterator[Kube]:
        """Gives an administrator's client, with `first`, our CRDs and our RBAC installed. The data does not last."""
        try:
            self._write_credentials()
            self._start_etcd()
            kube = self.start_api_server()
            # First, as the garbage collector looks for new kinds only every 30 seconds.
            if install:
                installer.apply(kube, [*first, *manifests.definitions(), *manifests.access()])
            self._start_controller_manager()
            yield kube
        finally:
            for process in self.processes.values():
                process.kill()
            for process in self.processes.values():
                process.wait()

    def start_api_server(self) -> Kube:
        self._start(
            "kube-apiserver",
            f"--etcd-servers={_ETCD}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            "--cert-dir=certs",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=198.51.100.0/24",
        )
        give_up_at = time.monotonic() + _START_SECONDS
        while time.monotonic() < give_up_at:
            self.check()
            with suppress(EbbtideError):
                kube = kubeconfig.connect(ClusterSettings(kubeconfig=str(self.kubeconfig), kube_api_qps=0))
                if kube.is_ready():
                    return kube
            time.sleep(0.1)
        raise EbbtideError(
            f"the API server was not ready within {_START_SECONDS} s: {self._log_tail('kube-apiserver')}"
        )

    def check(self) -> None:
        for name, process in self.processes.items():
            if process.poll() is not None:
                raise EbbtideError(f"{name} exited with {process.returncode}: {self._log_tail(name)}")

    def _write_credentials(self) -> None:
        self.folder.chmod(0o700)
        key = ec.generate_private_key(ec.SECP256R1())
        pem = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
        (self.folder / "accounts.key").write_bytes(pem)
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        write_kubeconfig(self.kubeconfig, f"https://127.0.0.1:{self.port}", self.token, self.ca_file)

    def _start_etcd(self) -> None:
        self._start(
            "etcd",
            "--data-dir=etcd-data",
            f"--listen-client-urls={_ETCD}",
            f"--advertise-client-urls={_ETCD}",
            f"--listen-peer-urls={_ETCD_PEER}",
            f"--initial-advertise-peer-urls={_ETCD_PEER}",
            f"--initial-cluster=default={_ETCD_PEER}",
        )

    def _start_controller_manager(self) -> None:
        self._start(
            "kube-controller-manager",
            "--kubeconfig=kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
            "--flex-volume-plugin-dir=plugins",
        )

    def _start(self, name: str, *flags: str) -> None:
        env = {"ETCD_UNSUPPORTED_ARCH": "arm64"} if name == "etcd" else {}
        argv: list[str | Path] = [self._tools / name, *flags, *self._flags.get(name, ())]
        self.processes[name] = processes.start(argv, self.folder / f"{name}.log", env)

    def _log_tail(self, name: str) -> str:
        return " ".join((self.folder / f"{name}.log").read_text(errors="replace").splitlines()[-2:])[-600:]


def write_kubeconfig(path: Path, server: str, token: str, ca_file: Path) -> None:
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "ebbtide",
        "clusters": [{"name": "ebbtide", "cluster": {"server": server, "certificate-authority": str(ca_file)}}],
        "users": [{"name": "ebbtide", "user": {"token": token}}],
        "contexts": [{"name": "ebbtide", "context": {"cluster": "ebbtide", "user": "ebbtide"}}],
    }
    path.touch(0o600)
    path.write_text(json.dumps(config))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
