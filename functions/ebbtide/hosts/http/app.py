"""The Flask host. It turns requests into events, and outcomes into the statuses that Knative acts on."""

import json
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import IO

from flask import Flask, Response, jsonify, request
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import HTTPException, Unauthorized

from ebbtide.common import logs
from ebbtide.common.documents import MAX_BODY_BYTES, located
from ebbtide.common.errors import BadInput, EbbtideError, TooLarge
from ebbtide.hosts.http.auth import Gate, bearer_token
from ebbtide.hosts.http.body import check_size
from ebbtide.hosts.http.webhooks import Reviewers
from ebbtide.hosts.push import Pushes
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import Obj
from ebbtide.runtime import admission, events, metrics
from ebbtide.runtime.dispatch import Sink
from ebbtide.runtime.events import CloudEvent
from ebbtide.runtime.trace import tracing

_LINGER_SECONDS = 1
# Knative's dispatcher panics when it passes an answer of more than 768 bytes on to a dead-letter sink.
_MAX_TEXT_BYTES = 760


@dataclass(frozen=True)
class Events:
    sink: Sink
    #: Raises BadInput for an event that the sink would refuse.
    check: Callable[[CloudEvent], object]
    #: Keeps an event that its sender could not deliver.
    dead_letter: Sink
    gate: Gate
    #: Whether senders are known, and so may learn what was decided.
    tells: bool = False


def create_app(
    probe: Callable[[], None],
    receiver: Events | None = None,
    admit: Reviewers | None = None,
    pushes: Pushes | None = None,
) -> Flask:
    """`probe` raises while the process is not ready."""
    app = create_public_app(pushes)

    if receiver:

        @app.post("/")
        def receive() -> Response:
            told = _deliver(receiver, _events(receiver.gate))
            outcomes = {"Ebbtide-Outcome": ", ".join(dict.fromkeys(each["outcome"] for each in told))}
            # A broker takes a body for a malformed reply, and sends the event again. It never asks for this one.
            if receiver.tells and request.headers.get("Accept") == "application/json":
                return Response(json.dumps({"events": told}, indent=2) + "\n", 200, outcomes, "application/json")
            return Response(status=204, headers=outcomes)

        @app.post("/dead-letters")
        def dead_letter() -> Response:
            for event in _events(receiver.gate):
                receiver.dead_letter(event)
            return Response(status=204)

    def review() -> Response:
        with metrics.ADMISSION_SECONDS.time():
            return jsonify((admit or {})[request.path](admission.read(_body())))

    for path in admit or ():
        app.post(path)(review)

    @app.get("/readyz")
    def ready() -> Response:
        probe()
        return _text("ok", 200)

    @app.get("/metrics")
    def scrape() -> Response:
        return Response(generate_latest(), content_type=CONTENT_TYPE_LATEST)

    return app


def create_public_app(pushes: Pushes | None) -> Flask:
    """Only what anyone may reach."""
    app = Flask(__name__, static_folder=None)
    # One byte over, as a chunked body is cut at this limit without an error.
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES + 1
    app.register_error_handler(Exception, _answer_to)
    # Before any other refusal, after which the server would read the whole body into memory to keep the connection.
    app.before_request(lambda: check_size(request.content_length or 0))

    if pushes:

        @app.post("/push")
        def push() -> Response:
            return _text(*pushes.answer(dict(request.headers), _body()))

    @app.get("/healthz")
    def alive() -> Response:
        return _text("ok", 200)

    return app


def _events(gate: Gate) -> list[CloudEvent]:
    if not gate(token := bearer_token(request)):
        metrics.EVENTS.labels("unauthorized").inc()
        logs.lasting_failure("refused an event", EbbtideError(f"it had {'an unacceptable' if token else 'no'} token"))
        raise Unauthorized("send a bearer token that this host accepts", www_authenticate=WWWAuthenticate("Bearer"))
    return events.from_http(dict(request.headers), _body())


def _deliver(receiver: Events, batch: list[CloudEvent]) -> list[Obj]:
    """Nothing of a malformed batch runs, and one failure does not hold up the rest of a sound one."""
    try:
        for event in batch:
            with located(f"event {event.get_id()[:80]!r}"):
                receiver.check(event)
    except BadInput as error:
        for event in batch:
            logs.info("event", event_id=event.get_id(), type=event.get_type(), outcome="rejected", error=error)
        raise
    told, failures = [], []
    for event in batch:
        with tracing() as trace:
            try:
                receiver.sink(event)
            except Exception as error:
                failures.append(error)
        told.append({"id": event.get_id(), "outcome": trace.outcome, "looks": list(map(asdict, trace.looks))})
    if failures:
        raise min(failures, key=lambda error: isinstance(error, BadInput))
    return told


def _body() -> bytes:
    check_size(len(data := request.get_data()))  # A chunked body states no length.
    return data


def _answer_to(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        answer = _text(error.description or error.name, error.code or 400)
        answer.headers.extend(header for header in error.get_headers() if header[0] in ("Allow", "WWW-Authenticate"))
        return answer
    if isinstance(error, TooLarge):
        answer, unread = _text(str(error), 413), request.environ["wsgi.input"]
        answer.call_on_close(lambda: _linger(unread))
        return answer
    if isinstance(error, BadInput):
        return _text(str(error), 400)
    logs.lasting_failure("request failed", error, path=request.path)
    # Never 500, which Knative's sources do not retry.
    answer = _text(str(error) if isinstance(error, EbbtideError) else "internal error; see the log", 503)
    answer.headers["Retry-After"] = str(math.ceil(error.retry_after or 1) if isinstance(error, ApiError) else 1)
    return answer


def _linger(unread: IO[bytes]) -> None:
    """Closing on a client that is still sending would reset the connection, and lose it our answer."""
    stop_at = time.monotonic() + _LINGER_SECONDS
    with suppress(OSError, ValueError):
        while time.monotonic() < stop_at and unread.read(65536):
            pass


def _text(message: str, status: int) -> Response:
    body = message.encode(errors="replace")[:_MAX_TEXT_BYTES].decode(errors="ignore") + "\n"
    return Response(body, status, {"X-Content-Type-Options": "nosniff"}, mimetype="text/plain")
