"""The secrets that a push may prove: one on each line, so that an old and a new one can overlap."""

import codecs
from collections.abc import Callable

from ebbtide.common.errors import EbbtideError
from ebbtide.hosts.credentials import rereading


def parse(data: bytes, where: str) -> list[bytes]:
    # UTF-16 would give a last line of one zero byte, with which HMAC signs as with an empty secret.
    if b"\0" in data:
        raise EbbtideError(f"{where}: not UTF-8 text; save it as UTF-8")
    lines = data.removeprefix(codecs.BOM_UTF8).splitlines()
    if not (found := [line.strip() for line in lines if line.strip()]):
        raise EbbtideError(f"{where}: it is empty, and anyone can sign with an empty secret")
    return found


def in_file(file: str) -> Callable[[], list[bytes]]:
    return rereading(file, "--push-secret-file", parse)
