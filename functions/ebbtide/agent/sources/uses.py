"""Which parts of a repository a project uses: its folder, and all that a `..` or a link in there leads to, and so on.

That covers local modules, and files that are read or run. Where a path is put together, its folder stands for it.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ebbtide.agent.sources import tree

EVERYTHING = ["."]
_SCANNED = (".tf", ".tofu", ".tfvars", ".tf.json", ".tofu.json", ".tfvars.json", ".sh")
_MAX_PATHS = 200
_WORD = re.compile(r"[-\w.@+/]++")
_FROM_MODULE = re.compile(r'(?:\bsource"?\s*[=:]\s*"|path\.module\})$')
_FROM_PROJECT = re.compile(r"path\.(?:root|cwd)\}$")
#: Ways up that need no `..`.
_UNTRACEABLE = re.compile(r"dirname\(\s*(?:abspath\(|dirname\(|path\.)|--show-toplevel")


def paths(root: Path, folder: str, files: Iterable[str] = (), mentioned: str = "") -> list[str]:
    """From the root. `files` start at the folder, as do any paths in the text `mentioned`."""
    root = root.resolve()
    project = (root / folder).resolve()
    found: set[Path] = set()
    unread = [root / folder, *(project / each for each in files), *_mentions(mentioned, project, project)]
    while unread:
        path = Path(os.path.normpath(unread.pop()))
        if not path.is_relative_to(root) or found.intersection((path, *path.parents)):
            continue
        found.add(path)
        if (real := Path(os.path.realpath(path))) != path:
            unread.append(real)
            continue
        if path == root or len(found) > _MAX_PATHS:
            return EVERYTHING
        for file in tree.files_in(path) if path.is_dir() else [path]:
            unread += _reached_from(file, project, root)
    return sorted(str(each.relative_to(root)) for each in found if not found.intersection(each.parents))


def _reached_from(file: Path, project: Path, root: Path) -> Iterable[Path]:
    if file.is_symlink():
        return [file.parent / file.readlink()]
    text = file.read_text(errors="replace") if file.name.endswith(_SCANNED) and file.is_file() else ""
    return [root] if _UNTRACEABLE.search(text) else _mentions(text, file.parent, project)


def _mentions(text: str, module: Path, project: Path) -> Iterator[Path]:
    for word in _WORD.finditer(text) if ".." in text else ():
        if ".." not in (parts := word[0].split("/")):
            continue
        before, after = text[max(0, word.start() - 40) : word.start()], text[word.end() : word.end() + 1]
        starts = (
            {module}
            if _FROM_MODULE.search(before)
            else {project}
            if _FROM_PROJECT.search(before)
            else {module, project}
        )
        for path in (start.joinpath(*parts) for start in starts):
            goes_on = after in ("$", "%", "*", "?", "[", "{") or (after == " " and not os.path.lexists(path))
            yield path.parent if goes_on and parts[-1] not in ("", ".", "..") else path
