"""The names and ids of a commit's files, without their contents."""

import glob
import hashlib
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import PurePosixPath

from ebbtide.kube.objects import digest

#: What is left of each glob at some depth, name by name.
_Remainders = frozenset[tuple[str, ...]]
_MAX_DEPTH = 100


@dataclass(frozen=True)
class Tree:
    root: bytes
    #: The bytes of a tree object, by its id.
    raw: Callable[[bytes], bytes]

    def digest(self, paths: Sequence[str], globs: Sequence[str]) -> str:
        """Equal for two commits in which all that these name is the same. A folder stands for all that is in it."""
        wanted = frozenset(tuple(PurePosixPath(each).parts) for each in (*map(glob.escape, paths), *globs))

        @cache
        def walk(tree: bytes, remainders: _Remainders, depth: int) -> bytes:
            if () in remainders or depth > _MAX_DEPTH:
                return tree
            found = []
            for name, mode, id_ in self._entries(tree):
                rest = frozenset(left for each in remainders for left in _after(each, name))
                # What lies behind a link or in a submodule is not known here, so any change of either counts.
                if rest and stat.S_ISDIR(mode):
                    found += [(name, below.hex())] if (below := walk(id_, rest, depth + 1)) else []
                elif () in rest or (rest and not stat.S_ISREG(mode)):
                    found.append((name, f"{mode} {id_.hex()}"))
            return hashlib.sha256(repr(found).encode()).digest() if found else b""

        return digest(walk(self.root, wanted, 0).hex(), length=32)

    def lacks(self, path: str) -> bool:
        """Whether it is certain that no file is there."""
        mode, id_ = stat.S_IFDIR, self.root
        for name in path.split("/"):
            if not stat.S_ISDIR(mode):
                return stat.S_ISREG(mode)
            mode, id_ = next(((mode, id_) for each, mode, id_ in self._entries(id_) if each == name), (0, b""))
            if not mode:
                return True
        return stat.S_ISDIR(mode)

    def _entries(self, tree: bytes) -> Iterator[tuple[str, int, bytes]]:
        from dulwich.objects import parse_tree  # Slow to import, and most decisions need no tree.

        return ((os.fsdecode(name), mode, id_) for name, mode, id_ in parse_tree(self.raw(tree), 20))


def _after(remainder: tuple[str, ...], name: str) -> Iterator[tuple[str, ...]]:
    """What is left of a glob below this name."""
    if not remainder:
        yield ()
    elif remainder[0] == "**":
        yield remainder
        yield from _after(remainder[1:], name)
    elif fnmatchcase(name, remainder[0]):
        yield remainder[1:]
