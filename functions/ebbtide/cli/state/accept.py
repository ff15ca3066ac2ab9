"""Lets a Stack go on past what a guard has found."""

import click

from ebbtide.cli import lookup, options
from ebbtide.cli.state.stored import StoredState
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.kube.client import Kube
from ebbtide.kube.settings import ClusterSettings
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update import runs

# One run may have to pass several findings in a row.
_REMEMBERED = 4


@click.command()
@click.argument("name")
@click.argument("id_", metavar="ID")
@options.namespace
@options.with_settings(*options.CLUSTER)
def accept(settings: ClusterSettings, name: str, id_: str, namespace: str | None) -> None:
    """Let a stalled Stack go on, such as from a fresh state. Its message has the ID."""
    kube, stack = lookup.stack(settings, name, namespace)
    ref = stack.ref
    if stack.finding is None:
        raise EbbtideError(f"{ref} waits for nothing to be accepted; see `ebbtide explain {ref.name}`")
    if id_.strip().lower() != (pending := stack.finding.id):
        raise BadInput(f"what {ref} waits for has the id {pending}; read it first with `ebbtide explain {ref.name}`")
    _accept(kube, stack, pending)
    click.echo(f"Accepted {pending}, so {ref} runs again.")


@click.command()
@click.argument("name")
@options.namespace
@click.option("--force", is_flag=True, help="Even from a run in progress, which can then save no state.")
@options.with_settings(*options.CLUSTER)
def unlock(settings: ClusterSettings, name: str, namespace: str | None, force: bool) -> None:
    """Release the lock on a Stack's state, in the cluster or in the project's own backend."""
    kube, namespace = lookup.connect(settings, namespace)
    ref = lookup.stack_ref(name, namespace)
    stack = kube.read(StackView, ref.namespace, ref.name)
    if stack and stack.finding and stack.finding.reason == runs.STATE_LOCKED:
        _accept(kube, stack, stack.finding.id)
        click.echo(f"{ref} runs again, and first releases the lock that it met.")
    elif holder := StoredState.find(kube, ref, None).unlock(force=force):
        click.echo(f"Released the state from {holder}.")
    else:
        click.echo("The state is not locked.")


def _accept(kube: Kube, stack: StackView, id_: str) -> None:
    ids = [each for each in stack.accepted if each != id_] + [id_]
    lookup.annotate(kube, stack, names.ACCEPT, ",".join(ids[-_REMEMBERED:]))
