"""Secrets that a host is given in files, which it reads again at each use so that they can be rotated."""

import hashlib
import hmac
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ebbtide.common.errors import BadInput, EbbtideError

T = TypeVar("T")


def rereading(file: str, flag: str, parse: Callable[[bytes, str], T]) -> Callable[[], T]:
    """Also reads the file now, to fail early. `parse` is given its content, and its name for an error."""
    where = f"{flag} {file}"

    def read() -> T:
        try:
            return parse(Path(file).read_bytes(), where)
        except OSError as error:
            raise EbbtideError(f"{where}: {error.strerror}") from None

    try:
        read()
    except EbbtideError as error:  # Only now is it bad input. Later, it must not get an event dropped.
        raise BadInput(str(error)) from None
    return read


def token_in(file: str, flag: str) -> Callable[[], str]:
    return rereading(file, flag, _token)


def same(given: bytes, expected: bytes) -> bool:
    """In constant time. Both are hashed first, so that the time does not tell the length either."""
    return hmac.compare_digest(hashlib.sha256(given).digest(), hashlib.sha256(expected).digest())


def _token(data: bytes, where: str) -> str:
    token = data.decode("utf-8-sig", errors="replace").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise EbbtideError(f"{where}: must hold one line of ASCII text")
    return token
