"""docs/reference/annotations.md, from the comments on the constants."""

import importlib
import inspect
import re
from collections.abc import Iterator

from ebbtide.resources import names
from generators.files import ROOT
from generators.markdown import code, table

_KEY = re.compile(r"^#: (?:(Annotation|Label|Finalizer|Scheduling gate) on|On) (.+?): (.+)\n(\w+) = ", re.MULTILINE)
_KEY_COLUMNS = ("Key", "Is", "On", "Meaning")


def paragraphs() -> Iterator[str]:
    yield "# Annotations and labels"
    given, _, own = inspect.getsource(names).partition("# Set by the functions.")
    yield "## Those that you set"
    yield (
        f"On a Stack, an unknown annotation under `{names.PREFIX}` is taken for a typo and stalls it. "
        "Durations are written like `90s`, `1h30m` or `7d`."
    )
    yield table(_KEY_COLUMNS, _keys(names.__name__, given))
    yield "## Those that Ebbtide sets"
    yield table(_KEY_COLUMNS, sorted([*_keys(names.__name__, own), *_keys_elsewhere()]))


def _keys_elsewhere() -> Iterator[tuple[str, ...]]:
    for path in ROOT.glob("functions/**/*.py"):
        if (module := ".".join(path.relative_to(ROOT / "functions").with_suffix("").parts)) != names.__name__:
            yield from (row for row in _keys(module, path.read_text()) if names.PREFIX in row[0])


def _keys(module: str, source: str) -> Iterator[tuple[str, ...]]:
    """From comments like `#: Label on a Stack: what it means.`, each above its constant."""
    for form, where, meaning, constant in _KEY.findall(source):
        key = getattr(importlib.import_module(module), constant)
        yield code(key), form.lower() or "annotation", where, meaning[0].upper() + meaning[1:]
