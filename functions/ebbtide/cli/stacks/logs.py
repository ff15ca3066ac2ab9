"""The log of a run, read from the cluster."""

import time
from operator import attrgetter

import click

from ebbtide.cli import lookup, options
from ebbtide.cli.output import plain
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import Ref
from ebbtide.kube.secrets import SecretView
from ebbtide.kube.settings import ClusterSettings
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update.view import UpdateView


@click.command()
@click.argument("name")
@options.namespace
@click.option("--update", metavar="NAME", help="An earlier Update. Otherwise the one in progress, or the last.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the run ends.")
@options.with_settings(*options.CLUSTER)
def logs(settings: ClusterSettings, name: str, namespace: str | None, update: str | None, follow: bool) -> None:
    """Print the log of a Stack's run. After drift it is that of the check, and a destroy's outlives the Stack."""
    kube, namespace = lookup.connect(settings, namespace)
    stack = lookup.stack_ref(name, namespace)
    wanted = update or _latest_run(kube, stack)
    printed = 0
    while True:
        if (run := kube.read(UpdateView, stack.namespace, wanted)) is None:
            raise EbbtideError(f"there is no Update {wanted}; a log goes with its Update, after ttlAfterCompleted")
        if run.workspace_name != stack.name:
            raise BadInput(f"the Update {wanted} is no run of {stack}")
        printed = _print_from(kube, run, printed)
        if run.is_complete or not follow:
            break
        time.sleep(0.5)
    if not printed:
        click.echo(plain(f"{wanted} has no log. {run.message or 'It has only just begun.'}"), err=True)


def _latest_run(kube: Kube, ref: Ref) -> str:
    if (stack := kube.read(StackView, ref.namespace, ref.name)) is None:
        left = kube.read_all(UpdateView, ref.namespace, labels=f"{names.STACK_LABEL}={ref.name}")
        if destroy := max(
            (each for each in left if each.type == "destroy"), key=attrgetter("created_at"), default=None
        ):
            return destroy.name
        stack = lookup.existing(kube, ref)
    if not stack.latest_run:
        raise EbbtideError(f"the Stack has not run yet; see `ebbtide explain {stack.name}`")
    is_at_rest = not (stack.current_update or stack.saved_plan)
    return (is_at_rest and stack.telling_check) or stack.latest_run


def _print_from(kube: Kube, run: UpdateView, position: int) -> int:
    secret = kube.read(SecretView, run.namespace, names.log_secret(run.name))
    data = secret.data if secret else {}
    tail, skipped = data.get("log", b""), int(data.get("skipped", b"0"))
    if skipped > position:
        click.echo(f"[{skipped - position} bytes were not kept]", err=True)
    click.echo(plain(tail[max(0, position - skipped) :].decode(errors="replace")), nl=False)
    return skipped + len(tail)
