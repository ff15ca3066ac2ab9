"""What `gc run` prints. Objects are written as they come, so memory does not grow with their number."""

import json
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import click

from ebbtide.cli.output import as_yaml, plain, warn
from ebbtide.controllers.cleanup.report import Decision, Fallout, ObjectView
from ebbtide.kube.objects import Obj, compact
from ebbtide.resources.cleanup.records import Tally

_COUNTS = ("scanned", "matched", "deleted", "notified", "failed")
_ERASE_LINE = "\r\x1b[K"


@dataclass
class Report:
    form: str
    dry_run: bool
    #: How many objects a dry run names for each reason to skip.
    most_skipped: int
    #: Empty if no copies are kept.
    pass_id: str
    _skipped: dict[str, list[Obj]] = field(default_factory=dict)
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
        totals |= compact(skippedObjects=[each for named in self._skipped.values() for each in named])
        totals |= {"pass": self.pass_id} if self.pass_id and (total.deleted or "AwaitsDestroy" in total.skipped) else {}
        if self.form == "json":
            click.echo("\n  ]," + json.dumps(totals, indent=2).removeprefix("{"))
        elif self.form == "yaml":
            click.echo(("\n" if self._matches else " []\n") + as_yaml([totals]), nl=False)
        else:
            self._name_skipped(total)
            click.echo(total.summary(dry_run=self.dry_run))
            if "pass" in totals:
                click.echo(f"To undo: ebbtide gc restore --pass {self.pass_id}")
        for warning in total.warnings:
            warn(warning)

    def on_walk(self, tally: Tally, *, after_count: bool) -> None:
        if after_count:  # This tally takes the place of the count's.
            self._tallies.pop()
        self._tallies.append(tally)

    def on_match(self, name: str, outcome: str, reason: str, fallout: Fallout) -> None:
        self._erase_progress()
        along = _going_along(fallout) if outcome == "would delete" else {}
        if self.form == "table":
            _print_line(outcome, name, reason)
            for other, note in along.items():
                _print_line("  with it", other, note)
        else:
            lead = "\n- " if self.form == "yaml" else ",\n    " if self._matches else "\n    "
            others = compact(takesAlong=[compact(object=other, note=note) for other, note in along.items()])
            sys.stdout.write(lead + json.dumps({"object": name, "outcome": outcome, "reason": reason} | others))
        self._matches += 1

    def on_skip(self, obj: ObjectView, decision: Decision) -> None:
        if self.dry_run and len(named := self._skipped.setdefault(decision.reason, [])) < self.most_skipped:
            named.append(
                {"object": obj.full_name, "outcome": f"skipped ({decision.reason})", "reason": decision.detail}
            )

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

    def _name_skipped(self, total: Tally) -> None:
        for reason, named in sorted(self._skipped.items()):
            for each in named:
                _print_line(each["outcome"], each["object"], each["reason"])
            if named and (more := total.skipped.get(reason, 0) - len(named)) > 0:
                _print_line(f"skipped ({reason})", f"and {more} more", "--skipped sets how many are named")

    def _erase_progress(self) -> None:
        if self._on_screen:
            click.echo(_ERASE_LINE, err=True, nl=False)
            self._on_screen = False


def _going_along(fallout: Fallout) -> dict[str, str]:
    """Each with a note."""
    notes = {str(each): "unless another owner stays" * each.has_several_owners for each in fallout.dependents}
    first = {
        str(each.ref): "is destroyed first" if each.destroys_on_finalize else "is deleted first"
        for each in fallout.stacks
    }
    return first | {name: note for name, note in sorted(notes.items()) if name not in first}


def _print_line(outcome: str, name: str, reason: str) -> None:
    sys.stdout.write(plain(f"{outcome:<12}   {name}   {reason}".rstrip()) + "\n")
