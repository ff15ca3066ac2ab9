"""Reads a text file that a user or an init container saved."""

import codecs
from pathlib import Path

from ebbtide.common.errors import BadInput, TooLarge

MAX_BYTES = 2 * 2**20


def read_text(path: Path) -> str:
    """Without its BOM, and with Unix line ends. An error never quotes the content, which may be a secret."""
    if not path.is_file():
        raise BadInput(f"there is no file {path}")
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise TooLarge(f"the file {path} is larger than {MAX_BYTES >> 20} MiB")
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return data.decode(encoding).replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise BadInput(f"the file {path} is not UTF-8 text") from None
