"""What `gc run` prints. Objects are written as they come, so memory does not grow with their number."""

import json
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import click

from ebbtide.cli.output import as_yaml, plain, warn
from ebbtide.resources.cleanup.records import Tally

_COUNTS = ("scanned", "matched", "deleted", "notified", "failed")
_ERASE_LINE = "\r\x1b[K"


@dataclass
class Report:
    form: str
    dry_run: bool
    _tallies: list[Tally] = field(default_factory=list)
    _matches: int = 0
    _shown_at: float = field(default_factory=time.monotonic)
    _on_screen: bool = False

    def __enter__(self) -> Self:
        sys.stdout.write({"json": '{\n  "objects": [', "yaml": "objects:"}.get(self.form, ""))
        return self

    def __exit__(self, *details: object) -> None:
        """Also after Ctrl-C or an error, as the user must learn what was deleted."""
        self._erase_progress()
        total = self.total()
        totals = {"dryRun": self.dry_run} | total.model_dump(include={*_COUNTS, "skipped", "warnings", "problems"})
        if self.form == "json":
            click.echo("\n  ]," + json.dumps(totals, indent=2).removeprefix("{"))
        elif self.form == "yaml":
            click.echo(("\n" if self._matches else " []\n") + as_yaml([totals]), nl=False)
        else:
            click.echo(total.summary(dry_run=self.dry_run))
        for warning in total.warnings:
            warn(warning)

    def on_walk(self, tally: Tally, *, after_count: bool) -> None:
        if after_count:  # This tally takes the place of the count's.
            self._tallies.pop()
        self._tallies.append(tally)

    def on_match(self, name: str, outcome: str, reason: str) -> None:
        self._erase_progress()
        if self.form == "table":
            sys.stdout.write(f"{plain(outcome):<12}   {plain(name)}   {plain(reason)}\n")
        else:
            lead = "\n- " if self.form == "yaml" else ",\n    " if self._matches else "\n    "
            sys.stdout.write(lead + json.dumps({"object": name, "outcome": outcome, "reason": reason}))
        self._matches += 1

    def on_page(self) -> None:
        """Shows progress: one line that is rewritten on a terminal, and a line now and then in a log."""
        sys.stdout.flush()
        live = sys.stderr.isatty() and (self.form == "table" or not sys.stdout.isatty())
        if time.monotonic() - self._shown_at >= (0.1 if live else 2):
            total = self.total()
            line = f"So far: scanned {total.scanned}, matched {total.matched}, deleted {total.deleted}"
            click.echo(_ERASE_LINE + line if live else line, err=True, nl=not live)
            self._shown_at, self._on_screen = time.monotonic(), live

    def total(self) -> Tally:
        each = self._tallies
        return Tally.model_validate(
            {count: sum(getattr(tally, count) for tally in each) for count in _COUNTS}
            | {notes: [note for tally in each for note in getattr(tally, notes)] for notes in ("warnings", "problems")}
            | {"skipped": sum((Counter(tally.skipped) for tally in each), Counter[str]())}
        )

    def _erase_progress(self) -> None:
        if self._on_screen:
            click.echo(_ERASE_LINE, err=True, nl=False)
            self._on_screen = False
