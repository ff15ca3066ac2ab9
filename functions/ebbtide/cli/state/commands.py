"""The state that the cluster keeps for a Stack."""

import functools
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import IO, Any

import click

from ebbtide.agent.run.commands import MAX_STATE
from ebbtide.agent.state import snapshot
from ebbtide.agent.state.location import Location
from ebbtide.cli import lookup, options
from ebbtide.cli.output import columns, relative, report
from ebbtide.cli.state.stored import StoredState
from ebbtide.common.documents import located
from ebbtide.common.errors import BadInput, EbbtideError, TooLarge
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.settings import ClusterSettings
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update import runs

_NONE = "the cluster has no state for {}; a project with a backend of its own keeps it there"


@click.group()
def state() -> None:
    """Read, replace or restore the state that the cluster keeps. It needs no pod."""


def _on_a_state(command: Callable[..., None]) -> Callable[..., None]:
    @click.argument("name")
    @options.namespace
    @click.option("--stack", metavar="NAME", help="An earlier `stack` of this Stack. Otherwise its present one.")
    @options.with_settings(*options.CLUSTER)
    @functools.wraps(command)
    def run(settings: ClusterSettings, name: str, namespace: str | None, stack: str | None, **given: Any) -> None:
        kube, namespace = lookup.connect(settings, namespace)
        command(StoredState.find(kube, lookup.stack_ref(name, namespace), stack), **given)

    return run


@state.command()
@_on_a_state
@options.output
def history(stored: StoredState, output: str) -> None:
    """List the last 10 versions."""
    versions = stored.store.history().versions[::-1]
    listed = [
        {"version": each.number, "time": each.time, "by": each.by, "bytes": each.size} | asdict(each.identity)
        for each in versions
    ]
    rows: list[Sequence[object]] = [("VERSION", "SAVED", "SERIAL", "RESOURCES", "BYTES", "BY", "LINEAGE")]
    rows += [
        (
            each["version"],
            relative(str(each["time"])),
            *map(each.get, ("serial", "resources", "bytes", "by", "lineage")),
        )
        for each in listed
    ]
    nothing = f"The cluster has no versions of the state of {stored.workspace.name}."
    report(output, {"versions": listed}, lambda: columns(rows) if listed else nothing)


@state.command()
@_on_a_state
@click.option("--version", type=int, help="One from `state history`. Otherwise the present state.")
def pull(stored: StoredState, version: int | None) -> None:
    """Print the state. It may hold secrets."""
    if not (found := stored.read() if version is None else stored.store.read_version(stored.version(version))):
        raise EbbtideError(_NONE.format(stored.workspace.name))
    sys.stdout.buffer.write(found)


@state.command()
@_on_a_state
@click.argument("file", type=click.File("rb"))
@click.option("--force", is_flag=True, help="Even if it is older than the stored state, or of another lineage.")
def push(stored: StoredState, file: IO[bytes], force: bool) -> None:
    """Replace the state with a file, or with `-` for standard input. The old one stays in the history."""
    with located(file.name):
        if len(given := file.read(MAX_STATE + 1)) > MAX_STATE:
            raise TooLarge(f"it is larger than {MAX_STATE >> 20} MiB")
        given = snapshot.as_engines_read(given)
        identity = snapshot.read(given).identity
    stored.write(given, force=force)
    click.echo(f"Stored a state with {identity}. {_what_next(stored)}")


@state.command()
@_on_a_state
@click.argument("version", type=int)
def restore(stored: StoredState, version: int) -> None:
    """Make a version from `state history` the present state."""
    found = stored.version(version)
    stored.write(stored.store.read_version(found), force=True)
    click.echo(f"Restored version {version}, with {found.identity}. {_what_next(stored)}")


@state.command()
@_on_a_state
@click.option("--yes", is_flag=True, help="Even if it tracks resources, which are then left untracked.")
def forget(stored: StoredState, yes: bool) -> None:
    """Delete the state and its history, so that their namespace can go. It destroys nothing."""
    name, namespace = stored.workspace.name, stored.ref.namespace
    if not yes and stored.tracks_resources():
        raise BadInput(
            f"the state or its last version tracks resources; see `ebbtide state pull {name}`, then add --yes"
        )
    stored.discard()
    record = SECRET.ref(namespace, names.state_record(name))
    if stored.kube.get(STACK.ref(namespace, name)) is None and (found := stored.kube.get(record)):
        stored.kube.delete(record, found)
    click.echo(f"Deleted {stored.ref} and its history.")


def _what_next(stored: StoredState) -> str:
    name = stored.workspace.name
    stack = stored.kube.read(StackView, stored.ref.namespace, name)
    durable = stack.condition(runs.STATE_DURABLE) if stack else None
    if durable and Location.of(durable).secret != stored.ref.name:
        return f"No run uses it as the Stack is now: {durable.message}"
    return f"`ebbtide reconcile {name}` runs on it, and stalls if it is older than the last run's, or another one."
