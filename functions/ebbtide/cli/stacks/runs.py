"""Stopping a run, and looking back at earlier ones."""

import time

import click

from ebbtide.cli import lookup, options
from ebbtide.cli.output import columns, plain, relative, report
from ebbtide.cli.stacks.plan_text import SIGNS
from ebbtide.common.documents import located
from ebbtide.common.errors import EbbtideError
from ebbtide.common.times import format_duration, parse_duration
from ebbtide.controllers.stack.report import history as history_of
from ebbtide.controllers.stack.report import summary
from ebbtide.git.urls import is_commit
from ebbtide.kube.objects import Obj
from ebbtide.kube.settings import ClusterSettings
from ebbtide.resources import names
from ebbtide.resources.update import runs


@click.command()
@click.argument("name")
@options.namespace
@click.option("--timeout", default="3m", show_default=True, help="How long to wait for the run to stop.")
@options.with_settings(*options.CLUSTER)
def cancel(settings: ClusterSettings, name: str, namespace: str | None, timeout: str) -> None:
    """Stop a Stack's run, which saves its state, or the run that it is about to start."""
    with located("--timeout"):
        give_up_at = time.monotonic() + parse_duration(timeout)
    kube, before = lookup.stack(settings, name, namespace)
    stack = lookup.annotate(kube, before, names.CANCEL, "true")
    # The annotation goes a moment before the status is written.
    while stack.wants_cancel or (before.current_update and stack.current_update == before.current_update):
        if time.monotonic() > give_up_at:
            raise EbbtideError(f"the run has not stopped after {timeout}; the request stands")
        time.sleep(0.2)
        stack = lookup.existing(kube, stack.ref)
    if stack.last_update != before.last_update and stack.failure_reason == runs.CANCELLED:
        click.echo(f"Cancelled the run of {stack.ref}.")
    else:
        click.echo(plain(f"No run of {stack.ref} is left to cancel. {summary(stack).message}"))


@click.command()
@click.argument("name")
@options.namespace
@options.output
@options.with_settings(*options.CLUSTER)
def history(settings: ClusterSettings, name: str, namespace: str | None, output: str) -> None:
    """List a Stack's last 20 runs, also after their Updates have expired."""
    past = history_of(stack := lookup.stack(settings, name, namespace)[1])
    heading = ["ENDED", "TYPE", "RESULT", "COMMIT", "CHANGES", "APPROVER", "TOOK", "UPDATE", "CAUSE"]
    report(
        output, {"runs": past}, lambda: columns([heading, *map(_row, past)]) if past else f"{stack.ref} has not run."
    )


def _row(run: Obj) -> list[str | None]:
    commit, changes = run["commit"], run["changes"]
    counted = changes and (" ".join(f"{SIGNS[action]}{count}" for action, count in changes.items() if count) or "none")
    return [
        relative(run["endedAt"]),
        run["type"],
        run["result"] + (f" by {run['rejectedBy']}" if run["rejectedBy"] else ""),
        commit[:12] if commit and is_commit(commit) else commit,
        counted,
        run["approver"],
        None if run["seconds"] is None else format_duration(run["seconds"]),
        run["update"],
        run["cause"],
    ]
