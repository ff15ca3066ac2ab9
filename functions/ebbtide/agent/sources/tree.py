"""The folder that sources are put in, one after another."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ebbtide.common.codec import Json
from ebbtide.git.credentials import SourceError

#: The names of the files that the last source brought.
_MANIFEST_FORM = Json(list[str])


@contextmanager
def replacing(root: Path, *, keep_history: bool = False) -> Iterator[list[str]]:
    """Removes the files of the last source. State that an engine wrote is newer than any in a source, so it is kept."""
    root.mkdir(exist_ok=True)
    manifest = _manifest(root)
    fingerprints = root.with_suffix(".states")
    shipped = fingerprints.read_text().split() if fingerprints.exists() else []
    states = {path: state for path, state in _states(root) if _fingerprint(path, state) not in shipped}
    for name in _MANIFEST_FORM.decode(manifest.read_text()) if manifest.exists() else ():
        path = root / name
        if path not in states and is_inside(path.parent, root):
            _remove(path, root)
    if not keep_history and (root / ".git").is_dir():
        shutil.rmtree(root / ".git")
    files: list[str] = []
    try:
        yield files
    finally:
        fingerprints.write_text(
            " ".join(_fingerprint(path, state) for path, state in _states(root) if states.get(path) != state)
        )
        for path, state in states.items():
            if path.is_symlink():
                path.unlink()
            path.write_bytes(state)
        manifest.write_text(_MANIFEST_FORM.encode(files))


def clear(root: Path) -> None:
    """Removes the last source, if we put one there."""
    if _manifest(root).exists():
        with replacing(root):
            pass
        _manifest(root).unlink()


def make_way(root: Path, name: str, files: list[str]) -> Path:
    """Where to write `name`. No link that an engine left is followed out of the folder."""
    if not is_inside((path := root / name).parent, root):
        raise SourceError(f"{name[:200]!r} is behind a link that leads outside the source")
    files.append(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_symlink() or path.is_file():
        path.unlink()
    return path


def is_inside(path: Path, root: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(root.resolve())  # `resolve` raises on a loop of links.


def files_in(folder: Path) -> Iterator[Path]:
    """Files and links, without following links or entering the data folders of git and OpenTofu."""
    for path in folder.iterdir():
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir() and path.name not in (".git", ".terraform"):
            yield from files_in(path)


def _states(root: Path) -> Iterator[tuple[Path, bytes]]:
    return ((path, path.read_bytes()) for path in files_in(root) if path.suffix == ".tfstate" and not path.is_symlink())


def _fingerprint(path: Path, state: bytes) -> str:
    return hashlib.sha256(os.fsencode(path) + state).hexdigest()


def _manifest(root: Path) -> Path:
    return root.with_suffix(".json")


def _remove(path: Path, root: Path) -> None:
    """Also the folders that this leaves empty."""
    if os.path.lexists(path) and (path.is_symlink() or path.is_file()):
        path.unlink()
    for folder in (path, *path.parents):
        if folder == root:
            return
        with suppress(OSError):
            folder.rmdir()
