"""The limits of the HTTP host, for a sender that has no token and does not stop sending."""

import itertools
import select
import socket
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest

from ebbtide.common.errors import EbbtideError
from ebbtide.hosts.http import server
from ebbtide.hosts.http.app import Events, create_app
from ebbtide.hosts.settings import AllSettings
from tests.limits.caps import capped
from tests.limits.inputs import KIB, MIB

CHUNKED, ENDLESS = "Transfer-Encoding: chunked", 2**31


def padded(size):
    return b"{}".ljust(size)


def chunks(body, size):
    parts = [body[start : start + size] for start in range(0, len(body), size)]
    return [b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in [*parts, b""])]


def flood(start=b""):
    return itertools.chain([start], itertools.repeat(b"1" * MIB, ENDLESS // MIB))


REQUESTS = {
    "a body at the limit": (200, "/admit", f"Content-Length: {4 * MIB}", lambda: [padded(4 * MIB)]),
    "a body past it": (413, "/admit", f"Content-Length: {4 * MIB + 1}", lambda: [padded(4 * MIB + 1)]),
    "chunks at the limit": (200, "/admit", CHUNKED, lambda: chunks(padded(4 * MIB), 200)),
    "chunks past it": (413, "/admit", CHUNKED, lambda: chunks(padded(4 * MIB + 1), MIB)),
    "headers below the limit": (200, "/admit", f"Content-Length: 2\r\nA: {'a' * 63 * KIB}", lambda: [b"{}"]),
    "headers past it": (413, "/admit", f"A: {'a' * 64 * KIB}", list),
    "an endless body": (413, "/admit", f"Content-Length: {ENDLESS}", flood),
    "an endless body with no token": (413, "/", f"Content-Length: {ENDLESS}", flood),
    "an endless body for no route": (413, "/nowhere", f"Content-Length: {ENDLESS}", flood),
    "an endless chunk": (400, "/admit", CHUNKED, lambda: flood(b"%x\r\n" % ENDLESS)),
    "an endless size of a chunk": (400, "/admit", CHUNKED, flood),
}


@contextmanager
def connected():
    app = create_app(
        lambda: None, Events(print, print, print, gate=lambda token: False), admit={"/admit": lambda review: review}
    )
    with (
        server.listening(app, AllSettings(port=0, workers=1), takes_events=True) as url,
        socket.create_connection(("127.0.0.1", urlsplit(url).port)) as connection,
    ):
        yield connection


def try_request(name):
    status, path, header, body = REQUESTS[name]
    with connected() as connection:
        with suppress(ConnectionError):  # The host has answered, and hung up.
            for part in itertools.chain([f"POST {path} HTTP/1.1\r\nHost: h\r\n{header}\r\n\r\n".encode()], body()):
                connection.sendall(part)
                if select.select([connection], [], [], 0)[0]:
                    break
        answer = connection.recv(KIB)
    assert answer.startswith(b"HTTP/1.1 %d" % status), answer


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_is_answered_within_the_caps(tmp_path, name):
    capped(tmp_path, try_request, name)


def test_an_answer_is_short_enough_for_knative_to_pass_on():
    def fail():
        raise EbbtideError("é" * 2000)

    answer = create_app(fail).test_client().get("/readyz")
    assert (answer.status_code, answer.text[:2]) == (503, "éé")
    assert len(answer.data) <= 768
