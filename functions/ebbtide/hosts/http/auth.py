"""Who may send events."""

import hashlib
import hmac
import time
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from ebbtide.common import logs
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import TOKEN_REVIEW
from ebbtide.kube.objects import dig
from ebbtide.runtime.settings import HostSettings

_REVIEW_SECONDS = 60

#: Says whether a bearer token, which may be empty, is good enough.
Gate = Callable[[str], bool]


def demands_token(settings: HostSettings) -> bool:
    if bool(settings.oidc_audience) != bool(settings.oidc_subjects):
        raise BadInput("give both --oidc-audience and --oidc-subjects, as any pod can get a token for any audience")
    if not all(pattern.startswith("system:serviceaccount:") for pattern in _subjects(settings)):
        raise BadInput("--oidc-subjects: write each as system:serviceaccount:NAMESPACE:NAME")
    return bool(settings.auth_token_file or settings.oidc_audience)


def gate(kube: Kube, settings: HostSettings) -> Gate:
    if not demands_token(settings):
        return lambda token: True
    gates = [_reviewed(kube, settings)] if settings.oidc_audience else []
    if settings.auth_token_file:
        gates.insert(0, _shared(token_in(settings.auth_token_file, "--auth-token-file")))
    return lambda token: bool(token) and any(admits(token) for admits in gates)


def token_in(file: str, flag: str) -> Callable[[], str]:
    """Reads the file at each call, so that the token can be rotated."""

    def read() -> str:
        try:
            token = Path(file).read_text("utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise EbbtideError(f"{flag} {file}: {error.strerror}") from None
        if not (token and token.isascii() and token.isprintable()):
            raise EbbtideError(f"{flag} {file}: must hold one line of ASCII text")
        return token

    try:
        read()
    except EbbtideError as error:  # Only now is it bad input. Later, it must not get an event dropped.
        raise BadInput(str(error)) from None
    return read


def _subjects(settings: HostSettings) -> list[str]:
    return (settings.oidc_subjects or "").replace(",", " ").split()


def _shared(expected: Callable[[], str]) -> Gate:
    def digest(text: str) -> bytes:
        return hashlib.sha256(text.encode(errors="replace")).digest()

    return lambda token: hmac.compare_digest(digest(token), digest(expected()))


def _reviewed(kube: Kube, settings: HostSettings) -> Gate:
    """Knative's tokens are those of ServiceAccounts, so the API server can judge them."""

    @lru_cache(maxsize=256)
    def review(token: str, period: int) -> bool:
        asked = TOKEN_REVIEW.new({}, spec={"token": token, "audiences": [settings.oidc_audience]})
        status = kube.create(TOKEN_REVIEW, asked)["status"]
        meant_for_us = status.get("authenticated") and settings.oidc_audience in status.get("audiences", ())
        user = dig(status, "user", "username") or ""
        if meant_for_us and any(fnmatchcase(user, pattern) for pattern in _subjects(settings)):
            return True
        problem = f"{user} is not among --oidc-subjects" if meant_for_us else "it is not valid for --oidc-audience"
        logs.lasting_failure("refused a token", EbbtideError(problem))
        return False

    return lambda token: review(token, int(time.time() // _REVIEW_SECONDS))
