"""OpenTofu state in a Secret, served to the engine over its `http` backend.

OpenTofu's own `kubernetes` backend lists every Secret in the namespace, which an agent may not do. The
Secret has that backend's layout all the same, so that plain OpenTofu can open it.
"""

import base64
import gzip
import hmac
import json
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from ebbtide.agent.patience import patiently
from ebbtide.api import names
from ebbtide.api.errors import EbbtideError
from ebbtide.api.kinds import SECRET
from ebbtide.api.objects import Obj, annotation, encode_data, secret_data
from ebbtide.runtime import logs
from ebbtide.runtime.kube import ApiError, Kube

#: Annotation on a state Secret: the run that may write it.
HOLDER = "ebbtide.dev/holder"


class ClusterState:
    def __init__(self, kube: Kube, namespace: str, workspace: str, stack: str, holder: str) -> None:
        self._kube, self._holder = kube, holder
        self._suffix = names.state_suffix(workspace, stack)
        self.ref = SECRET.ref(namespace, names.state_secret(workspace, stack))
        #: Why the engine's last request failed, which it does not print.
        self.refusal = ""

    def read(self) -> bytes:
        """Empty before the first write. A missing Secret is an error: taking it for empty would redo everything."""
        stored = secret_data(self._secret()).get("tfstate")
        return gzip.decompress(stored) if stored else b""

    def take(self) -> None:
        """Frees the Secret from garbage collection, and shuts out any earlier run. So no lock can go stale."""
        labels = {
            "tfstate": "true",
            "tfstateSecretSuffix": self._suffix,
            "tfstateWorkspace": "default",
            "app.kubernetes.io/managed-by": "terraform",
        }
        annotations = {"encoding": "gzip", names.FORMAT: "1", names.KEEP: "true", HOLDER: self._holder}
        metadata = {"ownerReferences": None, "labels": labels, "annotations": annotations}
        patiently(lambda: self._kube.patch(self.ref, {"metadata": metadata}))

    def write(self, state: bytes) -> None:
        still_ours = {"op": "test", "path": f"/metadata/annotations/{HOLDER.replace('/', '~1')}", "value": self._holder}
        store = {"op": "add", "path": "/data", "value": encode_data({"tfstate": gzip.compress(state)})}
        patiently(lambda: self._kube.patch(self.ref, [still_ours, store]))

    def push(self, file: Path) -> None:
        """As `tofu state push` does, which however cannot read encrypted state."""
        state, stored = file.read_bytes(), self.read()
        if not may_replace(state, stored):
            raise EbbtideError(f"It is damaged, or the Secret {self.ref.name} has a newer or an unrelated state.")
        self.write(state)

    def discard_if_empty(self) -> None:
        """Retried, since nothing else would remove the Secret. Each attempt looks at it anew."""

        def attempt() -> None:
            secret = self._secret()
            if annotation(secret, HOLDER) == self._holder and not has_resources(self.read()):
                self._kube.delete(self.ref, secret)

        patiently(attempt, seconds=10)

    @contextmanager
    def served(self) -> Iterator[dict[str, str]]:
        """Gives the environment that points the `http` backend here."""
        password = secrets.token_urlsafe()
        with HTTPServer(("127.0.0.1", 0), _handler(self, password)) as server:
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield {
                    "TF_HTTP_ADDRESS": f"http://127.0.0.1:{server.server_port}/",
                    "TF_HTTP_USERNAME": "ebbtide",
                    "TF_HTTP_PASSWORD": password,
                }
            finally:
                server.shutdown()

    def _secret(self) -> Obj:
        return patiently(lambda: self._kube.request("GET", self.ref.path))


def has_resources(state: bytes) -> bool:
    """State that we cannot read, such as encrypted state, is taken to have some."""
    try:
        return bool(state.strip()) and json.loads(state).get("resources") != []
    except ValueError:
        return True


def may_replace(state: bytes, stored: bytes) -> bool:
    """Encryption leaves the lineage and the serial readable."""
    try:
        new, old = json.loads(state), json.loads(stored or state)
        return stored in (b"", state) or (new["lineage"] == old["lineage"] and new["serial"] > old["serial"])
    except (ValueError, KeyError):
        return False


def _handler(state: ClusterState, password: str) -> type[BaseHTTPRequestHandler]:
    expected = b"Basic " + base64.b64encode(f"ebbtide:{password}".encode())

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self) -> None:
            try:
                code, body = self._answer()
            except ApiError as error:
                logs.failure("could not reach the state", error)
                state.refusal = str(error)[:300]
                code, body = 424, b""  # We have retried already, and OpenTofu would retry a 5xx.
            self.send_response(code)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET  # noqa: N815

        def _answer(self) -> tuple[int, bytes]:
            if not hmac.compare_digest(self.headers.get("Authorization", "").encode(), expected):
                return 401, b""
            if self.command == "GET":
                return 200, state.read()
            length = int(self.headers["Content-Length"])
            if len(sent := self.rfile.read(length)) < length:  # The engine was killed as it wrote.
                return 400, b""
            state.write(sent)
            return 200, b""

        def log_message(self, format: str, *args: object) -> None:
            """Requests are of no interest."""

    return Handler
