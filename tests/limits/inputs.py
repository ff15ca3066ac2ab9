"""Inputs of a given size or shape, and the ways into the product that they take. Files go in the current folder."""

import gzip
import io
import json
import sys
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import urllib3

from ebbtide.agent.run import env_file
from ebbtide.agent.run.commands import Commands
from ebbtide.agent.run.log import RunLog
from ebbtide.agent.sources import archive
from ebbtide.cli.recommend import samples as recommend_samples
from ebbtide.common.documents import parse_json, read_file
from ebbtide.controllers import defaults, scratch
from ebbtide.controllers.sizing.sources.prometheus import Prometheus
from ebbtide.hosts import replay
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import kubelet
from ebbtide.kube.client import Connection, Kube
from ebbtide.kube.kinds import SECRET
from ebbtide.resources.cleanup.schema import CleanupSpec
from ebbtide.runtime import admission, events
from tests.controllers.scratch.builders import node
from tests.controllers.stack.builders import desired_of
from tests.support import builders

KIB, MIB = 2**10, 2**20
EVENT = {"specversion": "1.0", "id": "1", "source": "/test", "type": "dev.ebbtide.sweep.v1"}
HEADER, ROW = "timestamp,pod,container,cpu,memory\n", "2026-01-01T00:00:00Z,web-0,app,100m,64Mi\n"


def saved(text):
    (path := Path("input")).write_text(text)
    return path


def nested(levels):
    value = 1
    for _ in range(levels):
        value = {"a": value}
    return value


def brackets(levels, inside=""):
    return "[" * levels + inside + "]" * levels


def document(text):
    """Written out again, as what is read goes on to a queue or the API server."""
    return [len(json.dumps(value)) for _, value in read_file(saved(text))]


def recording(text):
    return replay.load([saved(text)])


def event(**attributes):
    return events.from_http({"Content-Type": events.STRUCTURED}, json.dumps(EVENT | attributes).encode())


def batch(count):
    return events.from_http({"Content-Type": events.BATCH}, json.dumps([EVENT] * count).encode())


def stack(name="app", annotations=None, **spec):
    return desired_of(builders.stack(spec, name=name, annotations=annotations or {}))


def policy(target=None, when=None, **more):
    target = {"apiVersion": "v1", "kind": "Pod"} | (target or {})
    return CleanupSpec.read({"target": target, "when": when or {"olderThan": "1h"}} | more, "spec")


def pod_review(**spec):
    """Through both webhooks, with no cluster to read sizes from."""

    def no_cluster():
        raise OSError("there is no cluster")

    asked = {"uid": "1", "kind": {"kind": "Pod"}, "operation": "CREATE", "object": {"spec": spec}}
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": asked}
    body = json.dumps(review, separators=(",", ":")).encode()
    assert len(body) <= 4 * MIB
    return admission.review(parse_json(body), [defaults.admit, scratch.Admission(no_cluster)], AllSettings())[
        "response"
    ]


def samples(text):
    return recommend_samples.read(saved(text), builders.NOW)


def variables(text):
    return env_file.variables({"PULUMI_ENV": str(saved(text))})


def captured(size):
    (log := RunLog(None, SECRET.ref("team", "log"))).save = lambda: None  # There is no cluster to keep it in.
    commands = Commands(Path(), {}, log, threading.Event())
    return commands.capture(sys.executable, "-S", "-c", f"import os; os.ftruncate(1, {size})")


def entry(name="f", size=0, **pax):
    """Packed by itself, as gzip files may be joined."""
    header = tarfile.TarInfo(name)
    header.size, header.pax_headers = size, pax
    whole, rest = divmod(size + -size % tarfile.BLOCKSIZE, MIB)
    return gzip.compress(header.tobuf() + bytes(rest)) + (gzip.compress(bytes(MIB)) * whole if whole else b"")


def global_header(**pax):
    return gzip.compress(tarfile.TarInfo.create_pax_global_header(pax))


def artifact(packed, limit=100 * MIB):
    archive.check(io.BytesIO(packed + gzip.compress(bytes(KIB))), limit)


@contextmanager
def answering(start, size, *, zipped=False):
    """The URL of a server whose answer is `start`, padded with spaces."""
    whole, rest = divmod(size - len(start), MIB)
    pack = gzip.compress if zipped else bytes
    parts = [pack(start + b" " * rest), *[pack(b" " * MIB)] * whole]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + b"Content-Encoding: gzip\r\n" * zipped + b"\r\n")
            self.wfile.writelines(parts)

        do_POST = do_GET  # noqa: N815

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # A client that has had enough hangs up.
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"


def kubelet_answer(size, **how):
    with answering(b'{"node": {"nodeName": "n"}}', size, **how) as url:
        kube = Kube(Connection(url, urllib3.PoolManager(), lambda: None), qps=10, burst=10, timeout=200)
        return kubelet.summary(kube, AllSettings(kubelet_access="proxy", kubelet_timeout=200), node())


def prometheus_answer(size, **how):
    with answering(b'{"data": {"result": []}}', size, **how) as url:
        return Prometheus(AllSettings(prometheus_address=url)).histories("team", [], [], builders.NOW)
