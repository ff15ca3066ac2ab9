"""Globs for the files of a repository. `*`, `?` and `[…]` stay within a name, and `**` is any number of folders."""

import posixpath
import re

from ebbtide.common.errors import BadInput

_NAME = re.compile(r"\*\*|(?:[^][*{}\\\s]|\*(?!\*)|\[!?+[^][/]++\])++")
_HINTS = {
    "{}": "list each alternative by itself",
    "\\": "separate folders with /",
    " ": "separate globs with commas, and write ? for a space in a name",
}


def from_root(glob: str, folder: str) -> str:
    """One that begins with a dot and a slash starts at the project's `folder`. Raises BadInput."""
    is_relative = glob.partition("/")[0] in (".", "..")
    path = posixpath.normpath(posixpath.join(folder, glob) if is_relative else glob.lstrip("/"))
    if glob.startswith("!"):
        raise BadInput(f"{glob!r}: a glob cannot be negated")
    if is_outside(path):
        raise BadInput(f"{glob!r} leads outside the repository")
    if not all(_NAME.fullmatch(name) for name in glob.split("/") if name):
        hints = (hint for characters, hint in _HINTS.items() if set(characters) & set(glob))
        raise BadInput(f"{glob!r} is not a glob; {next(hints, 'close each [, and put ** between slashes')}")
    return path


def is_outside(path: str) -> bool:
    """For a path that has been normalised."""
    return path.partition("/")[0] in ("..", "")
