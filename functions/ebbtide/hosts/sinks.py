"""Places other than the dispatcher to send events to."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple, cast

import urllib3

from ebbtide.common import logs
from ebbtide.common.errors import BadInput, EbbtideError, root_cause
from ebbtide.hosts.credentials import token_in
from ebbtide.hosts.workqueue import SPARE_WORKERS
from ebbtide.kube.objects import Obj
from ebbtide.runtime import events, hints
from ebbtide.runtime.controller import Controller, Controllers
from ebbtide.runtime.dispatch import Sink
from ebbtide.runtime.events import CloudEvent
from ebbtide.runtime.queues import open_queue
from ebbtide.runtime.settings import HostSettings
from ebbtide.runtime.trace import RECORDED, tracing

# Any other refusal, such as a 404 or a 401, can pass as a deployment settles.
_FINAL = (400, 413, 415, 422)
_SQS = re.compile(r"sqs://.*|https?://[^/]+/[0-9]{12}/[^/]+/?")
#: In a sink's URL, it stands for each controller's name.
PLACEHOLDER = "{concern}"


class Route(NamedTuple):
    controllers: Controllers
    sink: Sink
    #: Raises if the sink is known to be out of reach.
    probe: Callable[[], object]


def routes(url: str, controllers: Controllers, settings: HostSettings) -> list[Route]:
    """Each sink that the URL stands for, with the controllers behind it."""
    served: dict[str, list[Controller[Any]]] = {}
    for controller in controllers:
        served.setdefault(url.replace(PLACEHOLDER, controller.name), []).append(controller)
    if not served:
        raise BadInput("--concerns: none of these takes events")
    return [_route(url, behind, settings) for url, behind in served.items()]


def _route(url: str, controllers: Controllers, settings: HostSettings) -> Route:
    if not _SQS.fullmatch(url):
        return Route(controllers, http_sink(url, settings), lambda: None)
    try:
        queue = open_queue(url.rstrip("/"))
    except BadInput as error:
        raise BadInput(str(error).replace("--queue", "--sink")) from None
    return Route(controllers, queue.put, queue.depth)


def router(known: Sequence[Route]) -> Sink:
    """An event that names no controller, as a redriven dead letter may, goes to all."""

    def send(event: CloudEvent) -> None:
        name = event.get_extension("concern")
        chosen = [sink for controllers, sink, _ in known if any(name in (None, each.name) for each in controllers)]
        if not chosen:
            raise EbbtideError(f"there is no sink for the controller {str(name)[:80]}; a newer release may have one")
        for sink in chosen:
            sink(event)

    return send


def http_sink(url: str, settings: HostSettings) -> Sink:
    try:
        parts = urllib3.util.parse_url(url)
    except ValueError:
        parts = urllib3.util.Url()
    if parts.scheme not in ("http", "https") or not parts.host or parts.auth:
        raise BadInput("--sink: must be an http:// or https:// URL without credentials, or an SQS queue")
    timeout = urllib3.Timeout(connect=5, read=settings.visibility_timeout)
    pool = urllib3.PoolManager(maxsize=settings.workers + SPARE_WORKERS, timeout=timeout, retries=False)
    token = token_in(settings.sink_token_file, "--sink-token-file") if settings.sink_token_file else None

    def send(event: CloudEvent) -> None:
        headers = {"Content-Type": events.STRUCTURED} | ({"Authorization": f"Bearer {token()}"} if token else {})
        try:
            answer = pool.request("POST", url, body=events.to_json(event), headers=headers)
        except urllib3.exceptions.HTTPError as error:
            raise EbbtideError(f"no answer from the sink: {root_cause(error)}") from None
        if not 200 <= answer.status < 300:
            problem = f"the sink answered {answer.status}: {answer.data[:300].decode(errors='replace').strip()}"
            raise BadInput(problem) if answer.status in _FINAL else EbbtideError(problem)

    return send


@contextmanager
def recording(path: Path, sink: Sink) -> Iterator[Sink]:
    """Appends each event to a JSON Lines file, with what became of it."""
    try:
        file = path.open("ab", buffering=0)
    except OSError as error:
        raise BadInput(f"--record {path}: {error.strerror}") from None
    lock = threading.Lock()

    def record(event: CloudEvent) -> None:
        bare = hints.names_only(event)
        with tracing() as trace:
            try:
                sink(event)
            finally:
                if bare:
                    write(CloudEvent(bare.get_attributes(), cast("Obj", bare.get_data()) | {RECORDED: asdict(trace)}))

    def write(event: CloudEvent) -> None:
        line = f"{events.to_json(event)}\n".encode()
        try:
            with lock:
                file.write(line)
        except OSError as error:
            logs.failure("could not record an event", EbbtideError(str(error)))

    with file:
        yield record
