"""The log of a run, read from the cluster."""

import time

import click

from ebbtide.cli import lookup, options
from ebbtide.cli.output import plain
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import Obj, dig, secret_data
from ebbtide.kube.settings import ClusterSettings
from ebbtide.resources import names
from ebbtide.resources.kinds import UPDATE
from ebbtide.resources.update import runs


@click.command()
@click.argument("name")
@options.namespace
@click.option("--update", metavar="NAME", help="An earlier Update. Otherwise the one in progress, or the last.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the run ends.")
@options.with_settings(*options.CLUSTER)
def logs(settings: ClusterSettings, name: str, namespace: str | None, update: str | None, follow: bool) -> None:
    """Print the log of a Stack's run. It outlives the workspace."""
    kube, namespace = lookup.connect(settings, namespace)
    stack = lookup.stack_ref(name, namespace)
    ref = UPDATE.ref(stack.namespace, update or _latest_run(lookup.existing(kube, stack)))
    printed = 0
    while True:
        if (run := kube.get(ref)) is None:
            raise EbbtideError(f"there is no Update {ref.name}; a log goes with its Update, after ttlAfterCompleted")
        if dig(run, "spec", "workspaceName") != stack.name:
            raise BadInput(f"the Update {ref.name} is no run of {stack}")
        printed = _print_from(kube, run, printed)
        if runs.is_complete(run) or not follow:
            break
        time.sleep(0.5)
    if not printed:
        click.echo(
            plain(f"{ref.name} has no log. {dig(run, 'status', 'message') or 'It has only just begun.'}"), err=True
        )


def _latest_run(stack: Obj) -> str:
    for field in ("currentUpdate", "lastUpdate"):
        if name := dig(stack, "status", field, "name"):
            return str(name)
    raise EbbtideError(f"the Stack has not run yet; see `ebbtide explain {stack['metadata']['name']}`")


def _print_from(kube: Kube, run: Obj, position: int) -> int:
    secret = kube.get(SECRET.ref(run["metadata"]["namespace"], names.log_secret(run["metadata"]["name"])))
    data = secret_data(secret or {})
    tail, skipped = data.get("log", b""), int(data.get("skipped", b"0"))
    if skipped > position:
        click.echo(f"[{skipped - position} bytes were not kept]", err=True)
    click.echo(plain(tail[max(0, position - skipped) :].decode(errors="replace")), nl=False)
    return skipped + len(tail)
