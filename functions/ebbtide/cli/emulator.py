"""The commands that bring their own cluster."""

import logging
import os
import shlex
import sysconfig
import time
from contextlib import suppress
from pathlib import Path

import click

from ebbtide.cli import options, scratch
from ebbtide.cli.operate.hosts import SERVING
from ebbtide.cli.recommend import report, sources
from ebbtide.cli.stacks.listing import overview
from ebbtide.common import logs
from ebbtide.controllers.scratch.report import gather
from ebbtide.controllers.scratch.settings import ScratchSettings
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.dev import tools
from ebbtide.dev.demo import Demo, run_demo
from ebbtide.dev.emulator import emulating
from ebbtide.hosts.settings import AllSettings
from ebbtide.resources.sizing.view import VpaView
from ebbtide.runtime.controller import Context
from ebbtide.runtime.settings import HostSettings

_DEV_SETTINGS = [name for name in SERVING if name not in ("kubeconfig", "context", "queue")]


@click.command()
def demo() -> None:
    """Show each controller on an embedded cluster, then exit. Your own cluster is never touched."""
    logs.configure("error", logging.NullHandler())
    programs = tools.fetch()
    click.echo("Starting etcd, the API server and the controller manager on loopback.")
    os.environ["PATH"] = os.pathsep.join([str(programs), os.environ.get("PATH", os.defpath)])
    with emulating(programs, AllSettings(port=0)) as emulator:
        run_demo(Demo(emulator, click.echo, lambda rows: overview(rows, with_namespace=False), _sizes, _disks))
    click.echo("\nThe cluster is gone again. For one that stays up, run `ebbtide dev`.")


def _sizes(context: Context[SizingSettings], vpa: VpaView) -> str:
    found = sources.from_cluster(context.kube, vpa.namespace, [vpa], context.settings)
    return report.table(list(found))


def _disks(context: Context[ScratchSettings]) -> str:
    return scratch.table(gather(context, labels="", top=0))


@click.command()
@options.record
@options.with_settings(*_DEV_SETTINGS, of=AllSettings)
def dev(settings: HostSettings, record: Path | None) -> None:
    """Run an embedded cluster to try things on, until Ctrl-C. Its workspaces are processes of your own user."""
    programs = tools.fetch()
    path = os.pathsep.join([str(programs), sysconfig.get_path("scripts")])  # kubectl, and this command after `uv run`.
    with suppress(KeyboardInterrupt), emulating(programs, settings, record) as emulator:
        click.echo(
            f"Ebbtide is listening on {emulator.url}, which shows the status page. In another terminal:\n\n"
            f"  export KUBECONFIG={shlex.quote(str(emulator.cluster.kubeconfig))}\n"
            f"  export EBBTIDE_QUEUE={shlex.quote(str(emulator.context.settings.queue))}\n"
            f'  export PATH="$PATH":{shlex.quote(path)}\n'
            f"  kubectl apply -f {shlex.quote(str(emulator.examples / 'stacks'))}\n"
            "  kubectl get stacks,workspaces\n"
            "  ebbtide explain reclaimed\n\n"
            "Only workspaces run here: with no nodes, other pods stay Pending, and scratch has no disk to report.\n"
            "Ctrl-C stops the cluster and deletes it, with the state of its Stacks."
        )
        while True:
            emulator.cluster.check()
            time.sleep(0.2)
