"""Who may send events."""

from collections.abc import Callable
from fnmatch import fnmatchcase

from cachetools.func import ttl_cache
from flask import Request

from ebbtide.common import logs
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.hosts.credentials import same, token_in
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
        expected = token_in(settings.auth_token_file, "--auth-token-file")
        gates.insert(0, lambda token: same(token.encode(errors="replace"), expected().encode()))
    return lambda token: bool(token) and any(admits(token) for admits in gates)


def bearer_token(request: Request) -> str:
    """Empty if there is none. Werkzeug's reader would take a token with `=` in it for a list of parameters."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _subjects(settings: HostSettings) -> list[str]:
    return (settings.oidc_subjects or "").replace(",", " ").split()


def _reviewed(kube: Kube, settings: HostSettings) -> Gate:
    """Knative's tokens are those of ServiceAccounts, so the API server can review them."""

    @ttl_cache(maxsize=256, ttl=_REVIEW_SECONDS)
    def review(token: str) -> bool:
        asked = TOKEN_REVIEW.new({}, spec={"token": token, "audiences": [settings.oidc_audience]})
        status = kube.create(TOKEN_REVIEW, asked)["status"]
        meant_for_us = status.get("authenticated") and settings.oidc_audience in status.get("audiences", ())
        user = dig(status, "user", "username") or ""
        if meant_for_us and any(fnmatchcase(user, pattern) for pattern in _subjects(settings)):
            return True
        problem = f"{user} is not among --oidc-subjects" if meant_for_us else "it is not valid for --oidc-audience"
        logs.lasting_failure("refused a token", EbbtideError(problem))
        return False

    return review
