"""A Node that runs nothing. In place of a kubelet, a server on loopback reports whatever usage it is told to."""

import json
import ssl
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from ebbtide.common.times import format_time
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import NODE, POD
from ebbtide.kube.objects import Obj

NAME = "simulated"
_CAPACITY, _ALLOCATABLE = 10 * 2**30, 8 * 2**30


class Use(NamedTuple):
    """Of a pod with one container and one emptyDir."""

    millicores: int
    memory: int
    disk: int = 0


class SimulatedNode:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self.summary: Obj = {}

    def pods(self) -> list[Obj]:
        return list(self._kube.items(POD, fields=f"spec.nodeName={NAME}"))

    def start_pods(self) -> None:
        for pod in self.pods():
            running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            self._kube.patch(POD.ref_to(pod), {"status": running}, "status")

    def report(self, at: float, uses: Sequence[Use]) -> None:
        """There is a use for each pod, in the order of their names."""
        time, free = format_time(at), _CAPACITY - sum(use.disk for use in uses)
        disk = {"time": time, "capacityBytes": _CAPACITY, "availableBytes": free}
        self.summary = {
            "node": {"nodeName": NAME, "fs": disk, "runtime": {"imageFs": disk}},
            "pods": [_stats(pod, use, time) for pod, use in zip(self.pods(), uses, strict=True)],
        }


def _stats(pod: Obj, use: Use, time: str) -> Obj:
    container = {
        "name": pod["spec"]["containers"][0]["name"],
        "cpu": {"time": time, "usageNanoCores": use.millicores * 10**6},
        "memory": {"time": time, "workingSetBytes": use.memory},
        "rootfs": {"usedBytes": 0},
        "logs": {"usedBytes": 0},
    }
    return {
        "podRef": {key: pod["metadata"][key] for key in ("namespace", "name", "uid")},
        "containers": [container],
        "volume": [{"name": pod["spec"]["volumes"][0]["name"], "usedBytes": use.disk}],
        "ephemeral-storage": {"usedBytes": use.disk},
    }


@contextmanager
def simulated_node(kube: Kube, certificate: Path) -> Iterator[SimulatedNode]:
    """`certificate` is the API server's own, which is one for 127.0.0.1 and is also the cluster's authority."""
    node = SimulatedNode(kube)

    class Stats(BaseHTTPRequestHandler):
        def handle(self) -> None:
            with suppress(OSError):
                super().handle()

        def do_GET(self) -> None:
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(json.dumps(node.summary).encode())

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Stats) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}},
            "capacity": {"ephemeral-storage": str(_CAPACITY)},
            "allocatable": {"ephemeral-storage": str(_ALLOCATABLE)},
        }
        kube.create(NODE, NODE.new({"name": NAME, "labels": {"kubernetes.io/hostname": NAME}}, status=status))
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield node
        finally:
            server.shutdown()
