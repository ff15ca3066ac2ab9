"""The secrets that a push may prove: one on each line, so that an old and a new one can overlap."""

import codecs
from collections.abc import Callable
from pathlib import Path

from ebbtide.common.errors import BadInput, EbbtideError


def parse(data: bytes, where: str) -> list[bytes]:
    if b"\0" in data:
        raise EbbtideError(f"{where}: not UTF-8 text; save it as UTF-8")
    if not (found := list(filter(None, map(bytes.strip, data.removeprefix(codecs.BOM_UTF8).splitlines())))):
        raise EbbtideError(f"{where}: it is empty, and anyone can sign with an empty secret")
    return found


def in_file(file: str) -> Callable[[], list[bytes]]:
    """Reads the file now, to fail early, and again at each call."""
    where = f"--push-secret-file {file}"

    def read() -> list[bytes]:
        try:
            return parse(Path(file).read_bytes(), where)
        except OSError as error:
            raise EbbtideError(f"{where}: {error.strerror}") from None

    try:
        read()
    except EbbtideError as error:
        raise BadInput(str(error)) from None
    return read
