"""Serves the Flask app."""

import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any

from cheroot.server import ChunkedRFile
from cheroot.ssl.builtin import BuiltinSSLAdapter
from cheroot.wsgi import Gateway_10, Server
from flask import Flask

from ebbtide.common import logs
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.common.network import is_loopback
from ebbtide.hosts.http.auth import demands_token
from ebbtide.hosts.loops import every, running
from ebbtide.runtime.settings import HostSettings

_MAX_HEADER_BYTES = 64 * 1024
# Well above the limit on a body, so that one which is merely too large is told so.
_MAX_CHUNKED_BYTES = 32 * 2**20
_DRAIN_SECONDS = 25
_RELOAD_SECONDS = 10


class _Server(Server):
    def error_log(self, msg: str = "", level: int = 20, traceback: bool = False) -> None:
        logs.debug("http server", detail=msg)


class _Gateway(Gateway_10):
    """cheroot would hold a chunk, or the line with its size, in memory however long it is."""

    def get_environ(self) -> Any:
        if self.req.chunked_read:
            wire = self.req.conn.rfile
            bounded = SimpleNamespace(read=wire.read, readline=partial(wire.readline, _MAX_HEADER_BYTES))
            self.req.rfile = ChunkedRFile(bounded, _MAX_CHUNKED_BYTES)
        return super().get_environ()  # type: ignore[no-untyped-call]


def check(settings: HostSettings, *, takes_events: bool = True) -> None:
    if takes_events and not (demands_token(settings) or is_loopback(settings.host) or settings.allow_unauthenticated):
        raise BadInput(
            f"--host {settings.host} would let anyone on the network send events; add --auth-token-file, "
            "--oidc-audience, --no-events or --allow-unauthenticated"
        )
    if bool(settings.tls_cert) != bool(settings.tls_key):
        raise BadInput("give both --tls-cert and --tls-key, or neither")


@contextmanager
def listening(app: Flask, settings: HostSettings, *, takes_events: bool) -> Iterator[str]:
    """Gives the URL. Requests in progress are finished on the way out."""
    check(settings, takes_events=takes_events)
    server = _Server((settings.host, settings.port), app, numthreads=settings.workers + 2, request_queue_size=1024)
    server.gateway = _Gateway
    server.shutdown_timeout = _DRAIN_SECONDS
    server.max_request_header_size = _MAX_HEADER_BYTES

    def load_certificate() -> None:
        try:
            if settings.tls_cert and settings.tls_key:
                server.ssl_adapter = BuiltinSSLAdapter(settings.tls_cert, settings.tls_key)
        except (OSError, ssl.SSLError) as error:
            raise BadInput(f"cannot use --tls-cert and --tls-key: {error}") from None

    load_certificate()
    try:
        server.prepare()
    except OSError as error:
        where = f"{settings.host} port {settings.port}"
        raise EbbtideError(f"cannot listen on {where}: {error}; choose another with --port") from None
    threading.Thread(target=server.serve, name="http", daemon=True).start()
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    url = f"{'https' if settings.tls_cert else 'http'}://{host}:{server.bind_addr[1]}"
    try:
        logs.info("listening", url=url)
        # A webhook whose certificate has expired is skipped in silence, so a renewed one must be picked up.
        with running(every(_RELOAD_SECONDS, "certificate", load_certificate)):
            yield url
    finally:
        server.stop()
