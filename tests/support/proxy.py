"""A proxy before the real API server, which records requests and injects faults."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import urllib3

from ebbtide.dev.cluster import write_kubeconfig

_PASSED_ON = ("Accept", "Accept-Encoding", "Authorization", "Content-Type")


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes
    #: While true, what the API server sends is thrown away and the socket stays open.
    muted: bool = False
    status: int = 0
    received: int = 0

    @property
    def is_watch(self):
        return self.query.get("watch") == "true"


@dataclass
class Answer:
    """Given in place of the API server's. With `after`, the request takes effect first. Code 0 hangs up."""

    code: int
    body: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)
    after: bool = False


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, cluster, kubeconfig, token):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = urllib3.HTTPSConnectionPool(
            "127.0.0.1", cluster.port, ca_certs=str(cluster.ca_file), maxsize=32
        )
        self.kubeconfig, self.requests = kubeconfig, []
        #: Sees each request before it is passed on. It may wait, change the query or the cluster, or return an Answer.
        self.intercept = lambda request: None
        #: If set, it sees the API server's status and body before the client does. No answer is streamed then.
        self.observe = None
        write_kubeconfig(kubeconfig, f"http://127.0.0.1:{self.server_port}", token, cluster.ca_file)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()

    def writes(self):
        return [request for request in self.requests if request.method != "GET"]

    def once(self, matches, action):
        """Calls `action` for the first request that matches. The list that is returned then holds that request."""
        hits, lock = [], threading.Lock()

        def intercept(request):
            with lock:
                if hits or not matches(request):
                    return None
                hits.append(request)
            return action(request)

        self.intercept = intercept
        return hits


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError, urllib3.exceptions.HTTPError):
            super().handle()

    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name: self.headers[name] for name in _PASSED_ON if name in self.headers}
        self.server.requests.append(
            request := Request(self.command, url.path, dict(parse_qsl(url.query)), headers, body)
        )
        answer, observe = self.server.intercept(request), self.server.observe
        if answer is None or answer.after:
            real = self.server.upstream.urlopen(
                self.command,
                f"{request.path}?{urlencode(request.query)}",
                body or None,
                headers,
                retries=False,
                decode_content=False,
                preload_content=bool(answer or observe),
            )
            if observe:
                observe(request, real.status, real.data)
        if answer and not answer.code:
            self.close_connection = True
        elif answer:
            sent = {"Content-Type": "application/json"} | answer.headers
            self._relay(request, answer.code, sent, [json.dumps(answer.body).encode()])
        else:
            sent = {name: real.headers[name] for name in ("Content-Type", "Content-Encoding") if name in real.headers}
            chunks = [real.data] if observe else real.stream(65536, decode_content=False)
            self._relay(request, real.status, sent, chunks)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET  # noqa: N815

    def _relay(self, request, code, headers, chunks):
        request.status = code
        self.send_response(code)
        for name, value in (headers | {"Transfer-Encoding": "chunked"}).items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in chunks:
            request.received += len(chunk)
            if not request.muted:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        if not request.muted:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *details):
        pass
