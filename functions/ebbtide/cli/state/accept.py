"""Lets a Stack go on past what a guard has found."""

import click

from ebbtide.cli import lookup, options
from ebbtide.cli.state.stored import StoredState
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.kube import conditions
from ebbtide.kube.client import Kube
from ebbtide.kube.objects import Obj
from ebbtide.kube.settings import ClusterSettings
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.update import findings, runs

# One run may have to pass several findings in a row.
_REMEMBERED = 4


@click.command()
@click.argument("name")
@click.argument("id_", metavar="ID")
@options.namespace
@options.with_settings(*options.CLUSTER)
def accept(settings: ClusterSettings, name: str, id_: str, namespace: str | None) -> None:
    """Let a stalled Stack go on, such as from a fresh state. Its message has the ID."""
    kube, namespace = lookup.connect(settings, namespace)
    stack = lookup.existing(kube, ref := lookup.stack_ref(name, namespace))
    if (pending := findings.pending(stack)) is None:
        raise EbbtideError(f"{ref} waits for nothing to be accepted; see `ebbtide explain {ref.name}`")
    if id_.strip().lower() != pending:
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
    stack = kube.get(ref := lookup.stack_ref(name, namespace))
    if stack and (found := conditions.find(stack, findings.TYPE)) and found.reason == runs.STATE_LOCKED:
        _accept(kube, stack, found.message)
        click.echo(f"{ref} runs again, and first releases the lock that it met.")
    elif holder := StoredState.find(kube, ref, None).unlock(force=force):
        click.echo(f"Released the state from {holder}.")
    else:
        click.echo("The state is not locked.")


def _accept(kube: Kube, stack: Obj, id_: str) -> None:
    ids = [each for each in findings.accepted(stack) if each != id_] + [id_]
    kube.patch(STACK.ref_to(stack), {"metadata": {"annotations": {names.ACCEPT: ",".join(ids[-_REMEMBERED:])}}})
