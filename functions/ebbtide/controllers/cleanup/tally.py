"""Keeping count of a sweep, in bounded space, and saying what it did."""

from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj
from ebbtide.resources.cleanup.schema import Tally

_MAX_NOTES = 10
_MAX_NOTE_LENGTH = 500


def name_of(kind: Kind, obj: Obj) -> str:
    """Not a Ref, which refuses some names that an aggregated API may list. Those must be reported too."""
    return "/".join(filter(None, (kind.name, obj["metadata"].get("namespace"), obj["metadata"]["name"])))


def skip(tally: Tally, reason: str) -> None:
    tally.skipped[reason] = tally.skipped.get(reason, 0) + 1


def note(notes: list[str], text: str) -> None:
    if len(notes) < _MAX_NOTES and (text := text[:_MAX_NOTE_LENGTH]) not in notes:
        notes.append(text)


def blame(tally: Tally, reason: str, message: str) -> None:
    tally.failure = tally.failure or reason
    note(tally.problems, message)


def summary(tally: Tally, *, dry_run: bool) -> str:
    counts = [f"Scanned {tally.scanned}", f"matched {tally.matched}", f"deleted {tally.deleted}"]
    counts += [f"{word} {count}" for word, count in (("notified", tally.notified), ("failed", tally.failed)) if count]
    skipped = ", ".join(f"{reason} {count}" for reason, count in sorted(tally.skipped.items()))
    return ", ".join(counts) + (" (dry run)." if dry_run else ".") + (f" Skipped: {skipped}." if skipped else "")
