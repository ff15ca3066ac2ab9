"""Serves a state in the cluster to OpenTofu, as its `consul` backend on a socket in the pod.

Of the backends that have workspaces, this one has the smallest protocol: list the keys, get one, and set it.
"""

import base64
import gzip
import json
import os
import secrets
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import UnixStreamServer

from ebbtide.agent.run.log import RunLog
from ebbtide.agent.state.store import ClusterState
from ebbtide.common.errors import EbbtideError
from ebbtide.kube.objects import Obj


class StateServer(UnixStreamServer):
    def __init__(self, state: ClusterState, log: RunLog, socket: Path, workspace: str, first: bytes) -> None:
        self.state, self.log, self._socket, self._workspace = state, log, socket, workspace
        #: Served for as long as nothing is stored.
        self._draft, self._is_drafting = gzip.compress(first) if first else b"", False
        #: A write must name it, which shuts out the engine of an earlier run.
        self._index = 1 + secrets.randbelow(2**50)
        socket.unlink(missing_ok=True)
        folder = os.open(socket.parent, os.O_RDONLY)  # The whole path may be too long for a socket's name.
        try:
            super().__init__(f"/proc/self/fd/{folder}/{socket.name}", _Handler)
        finally:
            os.close(folder)
        socket.chmod(0o600)

    def backend_for(self, project: Path) -> Obj:
        """It is the same in every pod, as a saved plan holds it."""
        address = f"unix://{os.path.relpath(self._socket.resolve(), project.resolve())}"
        return {"consul": {"address": address, "scheme": "http", "path": "state", "lock": False, "gzip": True}}

    @contextmanager
    def drafting(self) -> Iterator[None]:
        """OpenTofu begins a workspace by writing an empty state. That must not pass for one that was stored."""
        self._is_drafting = True
        try:
            yield
        finally:
            self._is_drafting = False

    def keys(self) -> object:
        return [f"state-env:{self._workspace}"]

    def get(self) -> object:
        packed = self.state.read_packed() or self._draft
        return [{"ModifyIndex": self._index, "Value": base64.b64encode(packed).decode()}] if packed else None

    def set(self, request: bytes) -> object:
        """Raises ValueError for half a request, as from an engine that was killed."""
        [operation] = json.loads(request)
        if operation["KV"]["Index"] not in (0, self._index):
            raise ValueError
        packed = base64.b64decode(operation["KV"]["Value"])
        if self._is_drafting:
            self._draft = packed
        else:
            self.state.write(gzip.decompress(packed))
            self._draft = b""
        return {"Results": [{"KV": {"ModifyIndex": self._index}}]}


class _Handler(BaseHTTPRequestHandler):
    server: StateServer
    timeout = 30

    def do_GET(self) -> None:
        body, code = None, 404
        try:
            if self.command == "PUT":
                body = self.server.set(self.rfile.read(int(self.headers["Content-Length"])))
            else:
                body = self.server.keys() if "keys" in self.path.partition("?")[2] else self.server.get()
        except EbbtideError as error:
            self.server.log.say(f"The state in the cluster could not be used: {str(error)[:300]}")
            code = 424
        except ValueError:
            code = 400
        data = json.dumps(body).encode() if body else b""
        self.send_response(200 if body else code)
        for name, value in {"Content-Length": len(data), "X-Consul-Index": 1, "X-Consul-LastContact": 0}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if data:  # After an empty answer, OpenTofu has hung up already.
            self.wfile.write(data)

    do_PUT = do_GET  # noqa: N815

    def log_message(self, format: str, *args: object) -> None:
        """Requests are of no interest."""


@contextmanager
def serving(
    state: ClusterState, log: RunLog, socket: Path, workspace: str, first: bytes = b""
) -> Iterator[StateServer]:
    with StateServer(state, log, socket, workspace, first) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def past_proxy(env: Mapping[str, str]) -> dict[str, str]:
    """OpenTofu takes the socket's path for a host name, and would send its requests to a proxy."""
    if not (env.get("HTTP_PROXY") or env.get("http_proxy")):
        return {}
    return {"NO_PROXY": f"{env.get('NO_PROXY') or env.get('no_proxy', '')},.sock".lstrip(",")}
