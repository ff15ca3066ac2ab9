"""Takes back what an engine writes into a project's own files, so that a warm pod behaves like a cold one."""

import base64
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ebbtide.common.codec import Json

_JOURNAL = "undo.json"


@dataclass(frozen=True)
class UndoJournal:
    #: By path: the content in base64, or None for a file that did not exist.
    files: dict[str, str | None]


_FORM = Json(UndoJournal, version=1)


@contextmanager
def preserving(paths: Iterable[Path], cache: Path) -> Iterator[None]:
    before = {str(path): base64.b64encode(path.read_bytes()).decode() if path.exists() else None for path in paths}
    (draft := cache / f"{_JOURNAL}.new").write_text(_FORM.encode(UndoJournal(before)))
    draft.replace(cache / _JOURNAL)
    try:
        yield
    finally:
        restore(cache)


def restore(cache: Path) -> None:
    """Also to be called before the source is replaced, in case the last run was killed."""
    if not (journal := cache / _JOURNAL).exists():
        return
    for name, saved in _FORM.decode(journal.read_text()).files.items():
        path = Path(name)
        if saved is None:
            path.unlink(missing_ok=True)
        elif not path.exists() or path.read_bytes() != base64.b64decode(saved):
            path.write_bytes(base64.b64decode(saved))
    journal.unlink()
