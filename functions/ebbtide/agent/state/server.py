"""Serves a state in the cluster to OpenTofu, as its `http` backend on loopback."""

import base64
import hmac
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from ebbtide.agent.run.log import RunLog
from ebbtide.agent.state.store import ClusterState
from ebbtide.common.errors import EbbtideError


@contextmanager
def serving(state: ClusterState, log: RunLog, first: bytes = b"") -> Iterator[dict[str, str]]:
    """Gives the environment that points the backend here. `first` is served for as long as nothing is stored."""
    log.hide([password := secrets.token_urlsafe()])
    expected = b"Basic " + base64.b64encode(f"ebbtide:{password}".encode())

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self) -> None:
            try:
                code, body = self._answer()
            except EbbtideError as error:
                log.say(f"The state in the cluster could not be used: {str(error)[:300]}")  # OpenTofu would not say.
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
                return 200, state.read() or first
            length = int(self.headers["Content-Length"])
            if len(sent := self.rfile.read(length)) < length:  # The engine was killed as it wrote.
                return 400, b""
            state.write(sent)
            return 200, b""

        def log_message(self, format: str, *args: object) -> None:
            """Requests are of no interest."""

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield {
                "TF_HTTP_ADDRESS": f"http://127.0.0.1:{server.server_port}/",
                "TF_HTTP_USERNAME": "ebbtide",
                "TF_HTTP_PASSWORD": password,
            }
        finally:
            server.shutdown()
