"""A Node in the real API server, with a server on loopback that gives its stats."""

import json
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ebbtide.kube.kinds import NODE, POD
from tests.controllers.scratch import builders


class Kubelet(ThreadingHTTPServer):
    def __init__(self, world, name, labels=None, **sizes):
        super().__init__(("127.0.0.1", 0), _Handler)
        # The API server's own certificate is one for 127.0.0.1, and is the cluster's authority.
        tls, certificate = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), world.site.cluster.ca_file
        tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.world, self.name, self.tokens = world, name, []
        self.stats, self.figures = {}, {"at": builders.SAMPLED}
        #: Gives the status, and the body in pieces.
        self.answer = lambda: (
            200,
            [json.dumps(builders.summary(self.stats.values(), name=name, **self.figures)).encode()],
        )
        address = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.server_port}},
        }
        wanted = builders.node(name, **sizes, **address) | {"metadata": {"name": name, "labels": labels or {}}}
        self.node = world.kube.create(NODE, wanted)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *details):
        for name in list(self.stats):
            self.finish(name)
        self.world.kube.request("DELETE", NODE.ref("", self.name).path)
        self.shutdown()
        self.server_close()

    def run(self, name, volume=0, spec=None, layers=None, **metadata):
        """A ready pod that has `volume` MiB in an emptyDir."""
        metadata = builders.CONTROLLED | metadata
        pod = self.world.create(POD, name, metadata, spec=(spec or builders.spec()) | {"nodeName": self.name})
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        self.world.kube.patch(POD.ref_to(pod), {"status": status}, "status")
        self.stats[name] = builders.pod_stats(pod["metadata"]["uid"], volume, **layers or {})
        return pod

    def finish(self, name):
        """What a kubelet does once a pod has stopped."""
        del self.stats[name]
        if self.world.get(POD, name):
            self.world.kube.request("DELETE", POD.ref(self.world.namespace, name).path, {"gracePeriodSeconds": 0})

    def sample(self, **figures):
        self.figures |= figures | {"at": self.figures["at"] + 10}


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(OSError):
            super().handle()

    def do_GET(self):
        self.server.tokens.append(self.headers.get("Authorization"))
        code, pieces = self.server.answer()
        self.send_response(code)
        self.end_headers()
        for piece in pieces:
            self.wfile.write(piece)

    def log_message(self, *details):
        pass
