"""The commands that stay up."""

import gc
import sys
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

import click

from ebbtide.cli import options
from ebbtide.common.folders import state_folder
from ebbtide.common.settings import variable
from ebbtide.controllers import registry
from ebbtide.hosts import sinks
from ebbtide.hosts.forwarder import Forwarder
from ebbtide.hosts.http import server
from ebbtide.hosts.http.app import create_app
from ebbtide.hosts.http.probes import probe_cluster, probe_queue
from ebbtide.hosts.loops import running
from ebbtide.hosts.pump import Pump
from ebbtide.hosts.serve import admitting, serving
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import kubeconfig
from ebbtide.runtime.controller import Context
from ebbtide.runtime.queues import open_queue
from ebbtide.runtime.settings import HostSettings

_NOT_SERVING = ("eks_cluster", "eks_endpoint", "eks_ca", "kubeconfig_secret", "push_secret", "sink_token_file")
SERVING = tuple(name for name in AllSettings.model_fields if name not in _NOT_SERVING)
_SENDER = ("concerns", "shard", "sink_token_file", "workers", "host", "port", "log_level")
_sink = click.option(
    "--sink",
    required=True,
    metavar="URL",
    envvar=["EBBTIDE_SINK", "K_SINK"],
    help=f"An HTTP host or an SQS queue. With {sinks.PLACEHOLDER} in it, there is one for each controller.",
)


def _switch(name: str, text: str) -> options.Decorator:
    return click.option(options.flag(name), is_flag=True, envvar=variable(name), help=text)


_probes = _switch("probes", "Serve /healthz, /readyz and /metrics on --host and --port.")


@click.command()
@_switch("no_watch", "Leave the watching to an outside source.")
@_switch("no_pump", "Leave the markers to `ebbtide pump`.")
@_switch("no_sweep", "Resync only when an outside timer says so.")
@_switch("no_events", "Take no events over HTTP.")
@_switch("local_node", "Run workspaces as local processes.")
@options.record
@options.with_settings(*SERVING, of=AllSettings)
def serve(
    settings: HostSettings,
    no_watch: bool,
    no_pump: bool,
    no_sweep: bool,
    no_events: bool,
    local_node: bool,
    record: Path | None,
) -> None:
    """Run the controllers, and all that feeds them, in one process.

    That is the HTTP host, the forwarder, the pump and the resync. All four --no-* flags leave only the webhooks.
    """
    server.check(settings, takes_events=not no_events)
    if no_events and (not registry.chosen_for_events(settings) or (no_watch and no_pump and no_sweep)):
        host = admitting(settings)
    elif settings.webhook_service:
        raise click.UsageError("--webhook-service is for a process with all four --no-* flags")
    else:
        context = Context(kubeconfig.connect(settings), settings)
        host = serving(
            context, watch=not no_watch, pump=not no_pump, resync=not no_sweep, events=not no_events, record=record
        )
    nodes = [_local_node(settings)] if local_node else []
    with host, running(*nodes):
        _until_interrupted()


@click.command()
@_sink
@_probes
@options.with_settings(*options.CLUSTER, "watch_namespace", "watch_timeout", *_SENDER, of=AllSettings)
def forward(settings: HostSettings, sink: str, probes: bool) -> None:
    """Watch the cluster, and send its changes to the controllers."""
    controllers = registry.chosen_for_events(settings)
    routes = sinks.routes(sink, controllers, settings)
    context = Context(kubeconfig.connect(settings), settings)
    forwarders = [Forwarder(context, route.controllers, route.sink) for route in routes]

    def probe() -> None:
        probe_cluster(context, controllers)
        for route, forwarder in zip(routes, forwarders, strict=True):
            route.probe()
            forwarder.probe_watches()
            forwarder.probe_sink()

    with _probing(probe if probes else None, settings), running(*(forwarder.run for forwarder in forwarders)):
        _until_interrupted()


@click.command()
@_sink
@_probes
@options.with_settings("queue", "visibility_timeout", "max_attempts", *_SENDER, of=AllSettings)
def pump(settings: HostSettings, sink: str, probes: bool) -> None:
    """Send due markers from the queue to the controllers."""
    send = sinks.router(sinks.routes(sink, registry.chosen_for_events(settings), settings))
    queue = open_queue(settings.queue, settings.shard)
    with _probing((lambda: probe_queue(queue)) if probes else None, settings), running(Pump(queue, send, settings).run):
        _until_interrupted()


def _probing(probe: Callable[[], None] | None, settings: HostSettings) -> AbstractContextManager[object]:
    return server.listening(create_app(probe), settings, takes_events=False) if probe else nullcontext()


def _local_node(settings: HostSettings) -> Callable[[threading.Event], None]:
    from ebbtide.dev.node import LocalNode  # Most hosts have no use for it.

    return LocalNode(kubeconfig.connect(settings), state_folder() / "pods", disposable=False).run


def _until_interrupted() -> None:
    # The command began with few collections, to start quickly. Kept up, that would hold megabytes of garbage.
    gc.collect()
    gc.freeze()
    gc.set_threshold(2000)
    # Beside a busy thread, such as a resync's, each read from a socket waits this long for the interpreter.
    sys.setswitchinterval(0.0005)
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(0.2)  # A signal may be delivered to another thread, which would not end a longer wait.
