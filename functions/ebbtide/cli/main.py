"""The `ebbtide` command. Exit codes: 0 done, 1 failed, 2 bad usage or input."""

import atexit
import gc
import importlib
import os
import signal
import sys
import time

import click

from ebbtide.api.errors import BadInput, EbbtideError
from ebbtide.cli.output import plain

_CLEANUP_SECONDS = 5
_MODULES = {
    "emulator": ("demo", "dev"),
    "install": ("install",),
    "doctor": ("doctor",),
    "hosts": ("serve", "forward", "pump"),
    "replay": ("replay",),
    "stacks": ("get", "explain", "reconcile", "suspend", "resume"),
    "forecast": ("forecast",),
    "logs": ("logs",),
    "queue": ("queue",),
    "gc": ("gc",),
    "recommend": ("recommend",),
    "scratch": ("scratch",),
}


class _Commands(click.Group):
    """Imports only the command that was asked for, so that a quick one starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for group in _MODULES.values() for name in group]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = next((module for module, group in _MODULES.items() if cmd_name in group), None)
        return getattr(importlib.import_module(f"ebbtide.cli.{module}"), cmd_name) if module else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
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
