"""Reports as tables, JSON or YAML."""

import json
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Sequence

import click

from ebbtide.common.display import plain
from ebbtide.common.times import format_duration, parse_time

__all__ = ["Verbatim", "as_yaml", "columns", "plain", "relative", "report", "warn"]

_NARROWEST_LAST_COLUMN = 40


class Verbatim(str):
    """A cell of ours whose spaces stay as they are."""


def warn(text: str) -> None:
    click.echo(f"Warning: {plain(text)}", err=True)


def report(form: str, data: object, table: Callable[[], str]) -> None:
    if form == "json":
        click.echo(json.dumps(data, indent=2))
    elif form == "yaml":
        click.echo(as_yaml([data]), nl=False)
    else:
        click.echo(table())


def as_yaml(documents: Iterable[object]) -> str:
    import yaml

    # The round trip keeps a part that occurs twice from becoming an alias.
    return yaml.safe_dump_all(json.loads(json.dumps(list(documents))), sort_keys=False, width=120)


def columns(rows: Iterable[Sequence[object]], at_least: Sequence[int] = ()) -> str:
    """Aligned like kubectl's tables. On a terminal the last column wraps; in a pipe, a row is one line."""
    cells = [list(map(_cell, row)) for row in rows]
    widths = [max(map(len, column)) + 3 for column in zip(*cells, strict=True)][:-1]
    widths[: len(at_least)] = (max(width, least + 3) for width, least in zip(widths, at_least, strict=False))
    room = shutil.get_terminal_size().columns - sum(widths) if sys.stdout.isatty() else 0
    lines = []
    for *first, last in cells:
        parts = textwrap.wrap(last, room, break_long_words=False) if room >= _NARROWEST_LAST_COLUMN else [last]
        lines.append("".join(map(str.ljust, first, widths)) + ("\n" + " " * sum(widths)).join(parts))
    return "\n".join(line.rstrip() for line in lines)


def _cell(value: object) -> str:
    return value if isinstance(value, Verbatim) else " ".join(plain("-" if value is None else str(value)).split())


def relative(timestamp: str | None) -> str | None:
    if not timestamp:
        return None
    ahead = parse_time(timestamp) - time.time()
    return f"in {format_duration(ahead)}" if ahead > 0 else f"{format_duration(-ahead)} ago"
