"""The `ebbtide` command. Exit codes: 0 done, 1 failed, 2 bad usage or input."""

import atexit
import gc
import importlib
import os
import signal
import sys
import time

import click

from ebbtide.cli.output import plain
from ebbtide.common.errors import BadInput, EbbtideError

_CLEANUP_SECONDS = 5
#: The commands under each heading of the help.
SECTIONS = {
    "Try it": ("demo", "dev"),
    "Stacks": ("create", "get", "explain", "logs", "outputs", "history", "forecast"),
    "Runs": ("reconcile", "cancel", "suspend", "resume"),
    "Approval": ("plan", "approve", "reject"),
    "State": ("accept", "state", "unlock"),
    "Any workload": ("gc", "recommend", "scratch"),
    "Run Ebbtide": ("install", "serve", "forward", "pump", "doctor", "queue", "replay"),
}
#: The commands of each module.
_MODULES = {
    "emulator": ("demo", "dev"),
    "stacks.create": ("create",),
    "stacks.listing": ("get",),
    "stacks.outputs": ("outputs",),
    "stacks.commands": ("explain", "reconcile", "suspend", "resume"),
    "stacks.plans": ("plan", "approve", "reject"),
    "stacks.runs": ("cancel", "history"),
    "stacks.logs": ("logs",),
    "stacks.forecast": ("forecast",),
    "state.commands": ("state",),
    "state.accept": ("accept", "unlock"),
    "cleanup.commands": ("gc",),
    "recommend.commands": ("recommend",),
    "scratch": ("scratch",),
    "operate.hosts": ("serve", "forward", "pump"),
    **{f"operate.{name}": (name,) for name in ("install", "doctor", "queue", "replay")},
}


class _Commands(click.Group):
    """Imports only the command that was asked for, so that a quick one starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in SECTIONS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return command(cmd_name) if cmd_name in self.list_commands(ctx) else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand:  # Its suggestions come only from commands that were imported beforehand.
            raise click.NoSuchCommand(args[0], possibilities=self.list_commands(ctx), ctx=ctx) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for heading, section in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), command(name).get_short_help_str(120)) for name in section])


def command(name: str) -> click.Command:
    module = next(module for module, group in _MODULES.items() if name in group)
    found: click.Command = getattr(importlib.import_module(f"ebbtide.cli.{module}"), name)
    return found


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    epilog="Commands find the cluster as kubectl does. A setting such as --queue is also a variable, EBBTIDE_QUEUE.",
)
@click.version_option(package_name="ebbtide")
def cli() -> None:
    """Runs Pulumi and OpenTofu stacks on Kubernetes, and leaves nothing idle behind."""


def main() -> None:
    # Looking for cycles among the imports, on the way in and out, would take a tenth of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Respects nohup.
            signal.signal(number, _interrupt)
    try:
        cli(prog_name="ebbtide")
    except (EbbtideError, OSError) as error:
        click.echo(f"Error: {plain(str(error))}", err=True)
        sys.exit(2 if isinstance(error, BadInput) else 1)


def _interrupt(number: int, frame: object) -> None:
    """An impatient second Ctrl-C must not cut the cleanup short. A later one ends the process, in case that hangs."""
    began = time.monotonic()

    def again(number: int, frame: object) -> None:
        if time.monotonic() - began > _CLEANUP_SECONDS:
            os._exit(128 + number)

    signal.signal(number, again)
    raise KeyboardInterrupt
