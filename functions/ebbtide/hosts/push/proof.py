"""Whether a request comes from someone who knows a secret. The body is only hashed here, never parsed."""

import base64
import hmac
import re
from collections.abc import Mapping

from ebbtide.hosts.credentials import same

_STALE_SECONDS = 300


def holds(headers: Mapping[str, str], body: bytes, secrets: list[bytes], now: float) -> bool:
    """The names in `headers` are in lower case."""

    def header(name: str) -> bytes:
        return headers.get(name, "").strip().encode("latin-1", errors="replace")  # As WSGI decoded it.

    return any(
        _github(header("x-hub-signature-256"), body, secret)
        or same(header("x-gitlab-token"), secret)
        or _gitlab(header("webhook-signature"), header("webhook-id"), header("webhook-timestamp"), body, secret, now)
        for secret in secrets
    )


def _github(signature: bytes, body: bytes, secret: bytes) -> bool:
    return bool(signature) and same(signature, b"sha256=" + hmac.digest(secret, body, "sha256").hex().encode())


def _gitlab(signatures: bytes, id_: bytes, timestamp: bytes, body: bytes, secret: bytes, now: float) -> bool:
    """A signing token follows the Standard Webhooks specification."""
    token = re.fullmatch(rb"whsec_((?:[A-Za-z0-9+/]{4})+[A-Za-z0-9+/]{2,4})={0,2}", secret)
    if not (token and re.fullmatch(rb"[0-9]{1,12}", timestamp) and abs(now - int(timestamp)) <= _STALE_SECONDS):
        return False
    key = base64.b64decode(token[1] + b"==")
    expected = b"v1," + base64.b64encode(hmac.digest(key, b".".join((id_, timestamp, body)), "sha256"))
    return any(same(signature, expected) for signature in signatures.split())
