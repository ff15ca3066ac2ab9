"""The Flask host, the forwarder, the pump and the sweep in one process."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path

from ebbtide.api.objects import Obj
from ebbtide.hosts import auth, dead_letters, http, sinks
from ebbtide.hosts.app import Events, create_app, create_public_app
from ebbtide.hosts.forwarder import Forwarder
from ebbtide.hosts.functions import chosen_concerns, chosen_functions, chosen_mutators
from ebbtide.hosts.loops import every, running
from ebbtide.hosts.probes import probe_cluster, probe_queue
from ebbtide.hosts.pump import Pump
from ebbtide.hosts.push import Pushes, secrets
from ebbtide.hosts.status import status_page
from ebbtide.hosts.sweeps import sweeps
from ebbtide.runtime import admission, kubeconfig
from ebbtide.runtime.dispatch import Dispatcher, Sink
from ebbtide.runtime.function import Context
from ebbtide.runtime.kube import Kube
from ebbtide.runtime.queues import Queue, open_queue
from ebbtide.runtime.settings import Settings

_DEPTH_SECONDS = 15


@contextmanager
def serving(
    context: Context,
    *,
    watch: bool = True,
    pump: bool = True,
    sweep: bool = True,
    events: bool = True,
    record: Path | None = None,
) -> Iterator[str]:
    """Gives the URL of the HTTP host."""
    settings, queue = context.settings, open_queue(context.settings.queue)
    functions = chosen_functions(settings)
    dispatcher = Dispatcher(context, functions, queue.put)

    def probe() -> None:
        probe_queue(queue)
        probe_cluster(context, functions)
        forwarder.probe_watches()

    with ExitStack() as parts:
        sink: Sink = parts.enter_context(sinks.recording(record, dispatcher)) if record else dispatcher
        forwarder = Forwarder(context, functions, sink)
        bury = partial(dead_letters.bury, queue)
        receiver = Events(sink, dispatcher.check, bury, auth.gate(context.kube, settings)) if events else None
        app = create_app(probe, receiver, _reviewer(settings, lambda: context.kube), _pushes(settings, queue))
        app.register_blueprint(status_page(context, queue, closed := threading.Event()))
        parts.callback(closed.set)
        loops = [every(_DEPTH_SECONDS, "queue depth", lambda: probe_queue(queue))]
        if functions:
            loops += [Pump(queue, sink, settings).run] if pump else []
            tick = sweeps(sink, lambda: forwarder.is_behind)
            loops += [every(settings.sweep_interval, "sweep", tick)] if sweep else []
            loops += [forwarder.run] if watch else []
        url = parts.enter_context(http.listening(app, settings, takes_events=events))
        parts.enter_context(running(*loops))
        yield url


def admitting(settings: Settings) -> AbstractContextManager[str]:
    """The webhooks alone, which need no cluster. A host for nothing but pushes serves no metrics, as it is public."""
    pushes = _pushes(settings, open_queue(settings.queue)) if settings.push_secret_file else None
    if pushes and not chosen_concerns(settings):
        app = create_public_app(pushes)
    else:
        app = create_app(
            lambda: None, admit=_reviewer(settings, cache(lambda: kubeconfig.connect(settings))), pushes=pushes
        )
    return http.listening(app, settings, takes_events=False)


def _pushes(settings: Settings, queue: Queue) -> Pushes | None:
    return Pushes(secrets.in_file(settings.push_secret_file), queue.put) if settings.push_secret_file else None


def _reviewer(settings: Settings, connect: Callable[[], Kube]) -> Callable[..., Obj]:
    mutators = chosen_mutators(settings, connect)
    return lambda body, concern="": admission.review(body, mutators[concern], settings)
