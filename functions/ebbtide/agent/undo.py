"""Takes back what an engine writes into a project's own files, so that a warm pod behaves like a cold one."""

import base64
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

_JOURNAL = "undo.json"


@contextmanager
def preserving(paths: Iterable[Path], cache: Path) -> Iterator[None]:
    before = {str(path): base64.b64encode(path.read_bytes()).decode() if path.exists() else None for path in paths}
    (draft := cache / f"{_JOURNAL}.new").write_text(json.dumps({"version": 1, "files": before}))
    draft.replace(cache / _JOURNAL)
    try:
        yield
    finally:
        restore(cache)


def restore(cache: Path) -> None:
    """Also to be called before the source is replaced, in case the last run was killed."""
    if not (journal := cache / _JOURNAL).exists():
        return
    for name, saved in json.loads(journal.read_text())["files"].items():
        path = Path(name)
        if saved is None:
            path.unlink(missing_ok=True)
        elif not path.exists() or path.read_bytes() != base64.b64decode(saved):
            path.write_bytes(base64.b64decode(saved))
    journal.unlink()
