"""Unpacks a tar.gz file of plain files and folders, within limits."""

import gzip
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from ebbtide.agent.sources import tree
from ebbtide.git.credentials import SourceError

#: The Pulumi operator's name for it.
LIMIT_VARIABLE = "FLUX_MAX_UNTAR_SIZE_BYTES"
_BYTES_FOR_AN_ENTRY = 1024
_USUAL_HEADER_BYTES, _MAX_HEADER_BYTES = 2 * 1024, 16 * 1024
_MAX_DEPTH = 100


class _Stream(gzip.GzipFile):
    """Reads no further than `stop`, as tarfile would hold a header of any size in memory."""

    stop, last = _MAX_HEADER_BYTES, b""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= self.stop - self.tell():
            raise tarfile.TarError("an entry's header is too large")
        self.last = super().read(size)
        return self.last


def too_large(how: str) -> SourceError:
    return SourceError(f"the artifact {how}; raise {LIMIT_VARIABLE} in the workspace's env")


def check(file: IO[bytes], limit: int) -> None:
    try:
        for _ in _entries(file, limit):
            pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError) as error:
        raise SourceError(f"the artifact is not a sound tar.gz file: {error}") from None


def unpack(file: IO[bytes], limit: int, root: Path, files: list[str]) -> None:
    """For a file that has passed `check`. Adds to `files` before it writes them."""
    for name, entry, content in _entries(file, limit):
        try:
            path = tree.make_way(root, name, files)
            if content is None:
                path.mkdir(exist_ok=True)
                continue
            with path.open("xb") as copy:
                shutil.copyfileobj(content, copy)
            path.chmod(0o755 if entry.mode & 0o100 else 0o644)
        except OSError as error:
            raise SourceError(f"cannot unpack {name[:200]!r}: {error.strerror}") from None


def _entries(file: IO[bytes], limit: int) -> Iterator[tuple[str, tarfile.TarInfo, IO[bytes] | None]]:
    file.seek(0)
    size, count, end, most = 0, 0, 0, limit // _BYTES_FOR_AN_ENTRY
    with _Stream(fileobj=file, mode="rb") as stream, tarfile.TarFile(fileobj=stream) as tar:
        while entry := tar.next():
            vars(tar)["members"].clear()  # It would keep every header.
            tar.pax_headers = {}  # And it would copy every global one into each later entry.
            name, long_header = _checked_name(entry), max(0, entry.offset_data - end - _USUAL_HEADER_BYTES)
            size, count = size + entry.size + len(name) + long_header, count + 1
            if size > limit:
                raise too_large(f"unpacks to more than {limit:,} bytes")
            if count > most:
                raise too_large(f"has more than {most:,} entries")
            end = entry.offset_data + entry.size
            stream.stop = end + _MAX_HEADER_BYTES
            if name != ".":
                yield name, entry, tar.extractfile(entry)
        # tarfile takes a damaged header for the end, and a run of half a project would delete resources.
        if any(stream.last):
            raise tarfile.TarError("an entry's header is damaged")


def _checked_name(entry: tarfile.TarInfo) -> str:
    path, shown = PurePosixPath(entry.name), repr(entry.name[:200])
    if path.is_absolute() or ".." in path.parts:
        raise SourceError(f"the artifact's entry {shown} leads outside it")
    if entry.issym() or entry.islnk():
        raise SourceError(f"the artifact's entry {shown} is a link; only files and folders are unpacked")
    if not (entry.isfile() or entry.isdir()) or entry.issparse() or entry.size < 0:
        raise SourceError(f"the artifact's entry {shown} is a device or another special file")
    if len(path.parts) > _MAX_DEPTH or "\0" in entry.name:
        raise SourceError(
            f"the artifact's entry {shown} is more than {_MAX_DEPTH} folders deep, or has a NUL in its name"
        )
    return str(path)
