"""An artifact of Flux: a tar.gz file at a URL, with a digest."""

import hashlib
import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import urllib3

from ebbtide.agent.sources import archive, tree
from ebbtide.common.errors import BadInput, root_cause
from ebbtide.common.quantities import parse_quantity
from ebbtide.git.credentials import SourceError

TIMEOUT = 120
_ALGORITHMS = ("sha256", "sha384", "sha512", "sha1")
_RETRIES = urllib3.Retry(
    3, read=0, status_forcelist=(500, 502, 503, 504), backoff_factor=0.2, respect_retry_after_header=False
)


def fetch(url: str, digest: str, root: Path) -> None:
    """The last source stays until the whole artifact has proved sound."""
    limit, (algorithm, expected) = _limit(), _parse_digest(digest)
    found = hashlib.new(algorithm)
    with tempfile.TemporaryFile(dir=root.parent) as file:
        for chunk in _download(url.strip()):
            found.update(chunk)
            file.write(chunk)
            if file.tell() > limit:
                raise archive.too_large(f"is larger than {limit:,} bytes")
        if found.hexdigest() != expected:
            raise SourceError(f"the artifact's digest is {algorithm}:{found.hexdigest()}, not {algorithm}:{expected}")
        archive.check(file, limit)
        with tree.replacing(root) as files:
            archive.unpack(file, limit, root, files)


def _limit() -> int:
    try:
        limit = int(parse_quantity(os.environ.get(archive.LIMIT_VARIABLE) or "100Mi"))
    except BadInput as error:
        raise SourceError(f"{archive.LIMIT_VARIABLE}: {error}") from None
    if limit <= 0 and limit != -1:
        raise SourceError(f"{archive.LIMIT_VARIABLE} must be a size, or -1 for no limit")
    return sys.maxsize if limit == -1 else limit


def _parse_digest(digest: str) -> tuple[str, str]:
    """Flux takes a bare checksum for SHA-256."""
    algorithm, _, value = digest.strip().lower().rpartition(":")
    if (algorithm := algorithm or "sha256") not in _ALGORITHMS:
        raise SourceError(
            f"cannot check a {algorithm[:20]} digest; set Flux's --artifact-digest-algo to sha256, sha384 or sha512"
        )
    if not re.fullmatch(f"[0-9a-f]{{{(digits := 2 * hashlib.new(algorithm).digest_size)}}}", value):
        raise SourceError(f"a {algorithm} digest must have {digits} hexadecimal digits")
    return algorithm, value


def _download(url: str) -> Iterator[bytes]:
    if not (match := re.fullmatch(r"(?i)(https?://[^/?#@\s]+(/[^?#\s]*)?)([?#]\S*)?", url)):
        raise SourceError("the artifact's URL must be http://HOST/PATH or https://HOST/PATH, with no credentials")
    shown, give_up_at = match[1], time.monotonic() + TIMEOUT  # A query may hold a signature.
    try:
        with (
            urllib3.PoolManager(timeout=TIMEOUT / 4, retries=_RETRIES.new(raise_on_status=False)) as pool,
            pool.request("GET", url, preload_content=False, decode_content=False) as answer,
        ):
            if answer.status != 200:
                raise SourceError(f"cannot download {shown}: the server answered {answer.status}")
            while chunk := answer.read1(2**16, decode_content=False):
                if time.monotonic() > give_up_at:
                    raise SourceError(f"cannot download {shown}: it took more than {TIMEOUT} seconds")
                yield chunk
    except urllib3.exceptions.HTTPError as error:
        raise SourceError(f"cannot download {shown}: {root_cause(error)[:300]}") from None
