"""Pending and dead markers."""

import json

import click

from ebbtide.cli import options
from ebbtide.cli.output import columns, relative, report
from ebbtide.common.times import format_time
from ebbtide.kube.objects import Obj, dig
from ebbtide.runtime.queues import Entry, existing_queue
from ebbtide.runtime.settings import RuntimeSettings


@click.group()
def queue() -> None:
    """Work on the queue's markers: timers and unfinished work."""


@queue.command("list")
@click.option("--dead", is_flag=True, help="Only dead letters.")
@options.output
@options.with_settings("queue", of=RuntimeSettings)
def list_markers(settings: RuntimeSettings, dead: bool, output: str) -> None:
    """List pending markers and dead letters."""
    store = existing_queue(settings.queue)
    unlisted = 0 if dead or store.lists_pending else store.depth()
    found = {
        "pending": [_describe(entry) for entry in store.entries()] if store.lists_pending and not dead else [],
        "dead": [_describe(entry) for entry in store.entries(dead=True)],
    }
    rows = [
        [state, dig(m, "event", "type"), dig(m, "event", "subject"), relative(m["due"]), m["attempts"], m["error"]]
        for state, markers in found.items()
        for m in markers
    ]
    header = ["STATE", "TYPE", "SUBJECT", "DUE", "ATTEMPTS", "ERROR"]
    parts = [columns([header, *rows])] if rows else []
    if unlisted:
        parts.append(f"Pending markers, which SQS can count but not show: about {unlisted}.")
    report(output, found | {"unlisted": unlisted}, lambda: "\n".join(parts) or "There are no markers.")


@queue.command()
@options.output
@options.with_settings("queue", of=RuntimeSettings)
def redrive(settings: RuntimeSettings, output: str) -> None:
    """Make every dead letter due again."""
    count = existing_queue(settings.queue).redrive()
    report(output, {"redriven": count}, lambda: f"Dead letters redriven: {count}.")


@queue.command()
@click.option("--dead/--pending", default=True, help="Which to remove. [default: dead]")
@options.output
@options.with_settings("queue", of=RuntimeSettings)
def purge(settings: RuntimeSettings, dead: bool, output: str) -> None:
    """Remove dead letters or pending markers. The resync finds any work that is still due."""
    count = existing_queue(settings.queue).purge(dead=dead)
    report(output, {"purged": count}, lambda: f"{'Dead letters' if dead else 'Pending markers'} removed: {count}.")


def _describe(entry: Entry) -> Obj:
    try:
        event = json.loads(entry.body)
    except ValueError:
        event = entry.body
    return {"event": event, "due": format_time(entry.visible_at), "attempts": entry.attempts, "error": entry.error}
