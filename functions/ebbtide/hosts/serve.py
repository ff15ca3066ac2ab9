"""The Flask host, the forwarder, the pump and the resync in one process."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

from ebbtide.controllers import registry
from ebbtide.dashboard import status_page
from ebbtide.hosts import sinks
from ebbtide.hosts.forwarder import Forwarder
from ebbtide.hosts.http import auth, dead_letters, page_access, server
from ebbtide.hosts.http.app import Events, create_app, create_public_app
from ebbtide.hosts.http.probes import probe_cluster, probe_queue
from ebbtide.hosts.http.webhooks import reviewers
from ebbtide.hosts.loops import every, running
from ebbtide.hosts.pump import Pump
from ebbtide.hosts.push import Pushes, secrets
from ebbtide.hosts.resync_timer import resync_loop
from ebbtide.kube import kubeconfig
from ebbtide.kube.cache import Cache
from ebbtide.runtime.controller import Context
from ebbtide.runtime.dispatch import Dispatcher, Sink
from ebbtide.runtime.queues import Queue, open_queue
from ebbtide.runtime.settings import HostSettings

_DEPTH_SECONDS = 15


@contextmanager
def serving(
    context: Context[HostSettings],
    *,
    watch: bool = True,
    pump: bool = True,
    resync: bool = True,
    events: bool = True,
    record: Path | None = None,
) -> Iterator[str]:
    """Gives the URL of the HTTP host."""
    settings, queue = context.settings, open_queue(context.settings.queue, context.settings.shard)
    controllers = registry.chosen_for_events(settings)
    cached = Cache() if watch else None
    dispatcher = Dispatcher(context, controllers, queue.put, cache=cached)

    def probe() -> None:
        probe_queue(queue)
        probe_cluster(context, controllers)
        forwarder.probe_watches()

    with ExitStack() as parts:
        sink: Sink = parts.enter_context(sinks.recording(record, dispatcher)) if record else dispatcher
        forwarder = Forwarder(context, controllers, sink, cached)
        dead_letter = partial(dead_letters.dead_letter, queue)
        receiver = None
        if events:
            gate = auth.gate(context.kube, settings)
            receiver = Events(sink, dispatcher.check, dead_letter, gate, tells=not settings.allow_unauthenticated)
        app = create_app(probe, receiver, reviewers(settings, lambda: context.kube), _pushes(settings, queue))
        app.register_blueprint(
            status_page(cast("Context[Any]", context), queue, page_access.guard(context), closed := threading.Event())
        )
        parts.callback(closed.set)
        loops = [every(_DEPTH_SECONDS, "queue depth", lambda: probe_queue(queue))]
        if controllers:
            loops += [Pump(queue, sink, settings).run] if pump else []
            loops += [resync_loop(sink, settings.sweep_interval, forwarder if watch else None)] if resync else []
            loops += [forwarder.run] if watch else []
        url = parts.enter_context(server.listening(app, settings, takes_events=events))
        parts.enter_context(running(*loops))
        yield url


@contextmanager
def admitting(settings: HostSettings) -> Iterator[str]:
    """The webhooks alone, which need no cluster. A host for nothing but pushes serves no metrics, as it is public."""
    pushes = _pushes(settings, open_queue(settings.queue)) if settings.push_secret_file else None
    connect = cache(lambda: kubeconfig.connect(settings))
    if pushes and not registry.chosen(settings):
        app = create_public_app(pushes)
    else:
        app = create_app(lambda: None, admit=reviewers(settings, connect), pushes=pushes)
    with ExitStack() as parts:
        if service := settings.webhook_service:
            from ebbtide.hosts.http import certificates  # Slow to import, and only the chart's webhook needs it.

            file = str(parts.enter_context(certificates.kept(connect(), settings.home_namespace, service)))
            settings = settings.model_copy(update={"tls_cert": file, "tls_key": file})
        yield parts.enter_context(server.listening(app, settings, takes_events=False))


def _pushes(settings: HostSettings, queue: Queue) -> Pushes | None:
    return Pushes(secrets.in_file(settings.push_secret_file), queue.put) if settings.push_secret_file else None
