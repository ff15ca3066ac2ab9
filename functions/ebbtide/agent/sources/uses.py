"""Which parts of a repository a project uses: its folder, and all that a `..` or a link in there leads to, and so on.

That covers local modules, and files that are read or run. Where a path is put together, its folder stands for it.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ebbtide.agent.sources import tree

EVERYTHING = ["."]
_CONFIGURATION = (".tf", ".tofu", ".tfvars", ".tf.json", ".tofu.json", ".tfvars.json")
_MAX_PATHS = 200
_WORD = re.compile(r"[-\w.@+/]++")
_COMMENT = re.compile(r"^[ \t]*+(?:#|//).*", re.MULTILINE)
_BACKSLASHES = re.compile(r"(?<=\.\.)\\++|\\{2}")
_FROM_FILE = re.compile(r'(?:\bsource"?\s*[=:]\s*"|path\.module\}|dirname [^()]*\)"?)$')
_FROM_PROJECT = re.compile(r"path\.(?:root|cwd)\}$")
#: Ways up that need no `..`, or that start where we cannot tell.
_UNTRACEABLE = re.compile(
    r"dirname\(\s*(?:abspath\(|dirname\(|path\.)|--show-toplevel|\$\{(?:local|var|each|module|data)\.[^{}]*+\}/\.\."
)


def paths(root: Path, folder: str, files: Iterable[str] = (), mentioned: str = "") -> list[str]:
    """From the root. `files` start at the folder, as do any paths in the text `mentioned`."""
    scan = _Scan(root := root.resolve(), (root / folder).resolve())
    scan.follow([root / folder, *(scan.project / each for each in files), *scan.mentions(mentioned, scan.project)])
    if len(scan.found) > _MAX_PATHS:
        return EVERYTHING
    return sorted(str(each.relative_to(root)) for each in scan.found if not scan.found.intersection(each.parents))


def names_folder(root: Path, folder: str, other: str) -> bool:
    """Whether the project lies in that other folder, leads into it, or has its name in a path."""
    scan = _Scan(root := root.resolve(), (root / folder).resolve())
    scan.follow([root / folder])
    is_reached = any((root / other).is_relative_to(each) for each in scan.found) and Path(other).name in scan.names
    return is_reached or any(each.is_relative_to(root / other) for each in scan.found)


class _Scan:
    def __init__(self, root: Path, project: Path) -> None:
        self.root, self.project = root, project
        self.found: set[Path] = set()
        #: Each word that was read, and each part of one that is a path.
        self.names: set[str] = set()
        #: A script is read only once something names it, as many are for people and tests.
        self._scripts: set[Path] = set()

    def follow(self, unread: list[Path]) -> None:
        while unread and len(self.found) <= _MAX_PATHS:
            path = Path(os.path.normpath(unread.pop()))
            if path.is_relative_to(self.root) and not self.found.intersection((path, *path.parents)):
                self.found.add(path)
                unread += self._beyond(path)
            while not unread and (named := {each for each in self._scripts if each.name in self.names}):
                self._scripts -= named
                unread += (path for script in named for path in self._in_file(script))

    def mentions(self, text: str, beside: Path) -> Iterator[Path]:
        text = _BACKSLASHES.sub("/", _COMMENT.sub("", text))
        yield from [self.root] if _UNTRACEABLE.search(text) else ()
        for word in _WORD.finditer(text):
            self.names.update(parts := word[0].split("/"))
            if ".." not in parts:
                continue
            before, after = text[max(0, word.start() - 60) : word.start()], text[word.end() : word.end() + 1]
            starts = {beside} if _FROM_FILE.search(before) else {self.project, beside}
            for start in {self.project} if _FROM_PROJECT.search(before) else starts:
                path = start.joinpath(*parts)
                goes_on = after in ("$", "%", "*", "?", "[", "{") or (after == " " and not os.path.lexists(path))
                yield path.parent if goes_on and parts[-1] not in ("", ".", "..") else path

    def _beyond(self, path: Path) -> Iterator[Path]:
        if (real := Path(os.path.realpath(path))) != path:
            yield real
        if not os.path.lexists(path):
            return
        for file in tree.files_in(path) if real == path and path.is_dir() else [path]:
            if file.is_symlink():
                yield file.parent / file.readlink()
            if file.suffix == ".sh":
                self._scripts.add(file)
            elif file.name.endswith(_CONFIGURATION):
                yield from self._in_file(file)

    def _in_file(self, file: Path) -> Iterable[Path]:
        """The paths in a linked file start where the link is."""
        is_readable = tree.is_inside(file, self.root) and file.is_file()
        return self.mentions(file.read_text(errors="replace"), file.parent) if is_readable else ()
