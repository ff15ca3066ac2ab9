"""Signing in as a GitHub App: its key buys a token that can only read."""

import json
import re
import time
from urllib.parse import unquote

import urllib3
from cachetools.func import ttl_cache
from dulwich.client import default_urllib3_manager

from ebbtide.common.errors import root_cause
from ebbtide.git.credentials import GitHubApp, SourceError
from ebbtide.kube.objects import compact, dig

# A token lasts an hour.
REUSE_SECONDS = 1800
_MAX_ANSWER_BYTES = 2**20
_HEADERS = {"Accept": "application/vnd.github+json", "User-Agent": "ebbtide"}
_REMEDIES = {
    401: "check appID and privateKey, and the clock",
    404: "check installationID",
    422: "the App must be installed on the repository, with the right to read contents",
}


def api_of(origin: str) -> str:
    """`origin` is the scheme, host and port of a repository."""
    if hosted := re.fullmatch(r"https://(?:www\.)?(github\.com|[-\w]+\.ghe\.com)(?::443)?", origin.lower()):
        return f"https://api.{hosted[1]}"
    return f"{origin}/api/v3"


def token(origin: str, path: str, app: GitHubApp, private_key: str, timeout: float) -> str:
    """For the repository at `path`. With none, it is for all on which the App is installed."""
    repository = unquote(path).rstrip("/").rpartition("/")[2].removesuffix(".git")
    return _exchange(api_of(origin), repository, app, private_key, timeout)


def forget_tokens() -> None:
    _exchange.cache_clear()


@ttl_cache(maxsize=1024, ttl=REUSE_SECONDS)
def _exchange(api: str, repository: str, app: GitHubApp, private_key: str, timeout: float) -> str:
    if not re.fullmatch(r"[0-9]{1,20}", app.installation_id):
        raise SourceError("the GitHub App's installationID must be a number")
    if not re.fullmatch(r"[\w.]{1,40}", app.app_id):
        raise SourceError("the GitHub App's appID must be its App ID or client ID")
    proof, failed = _jwt(app.app_id, private_key), f"cannot get a token for the GitHub App from {api}"
    try:
        pool = default_urllib3_manager(None, base_url=api, timeout=timeout)  # Takes the same proxy as git.
        with pool.request(
            "POST",
            f"{api}/app/installations/{app.installation_id}/access_tokens",
            json=compact(repositories=repository and [repository], permissions={"contents": "read"}),
            headers={**_HEADERS, "Authorization": f"Bearer {proof}"},
            retries=False,
            redirect=False,
            preload_content=False,
        ) as answer:
            status, body = answer.status, answer.read(_MAX_ANSWER_BYTES)
    except urllib3.exceptions.HTTPError as error:
        raise SourceError(f"{failed}: {root_cause(error).replace(proof, '[secret]')[:300]}") from None
    if status != 201:  # The body is left out, as it could repeat what we sent.
        raise SourceError("; ".join(filter(None, [f"{failed}: it answered {status}", _REMEDIES.get(status)])))
    try:
        found = dig(json.loads(body), "token")
    except (ValueError, RecursionError):
        found = None
    if not (found and isinstance(found, str)):
        raise SourceError(f"{failed}: its answer has no token")
    return found


def _jwt(app_id: str, private_key: str) -> str:
    # Slow to import, and most users never need it.
    import jwt
    from cryptography.exceptions import UnsupportedAlgorithm

    # GitHub refuses one from the future, or that lasts beyond ten minutes, by its own clock.
    claims = {"iss": app_id, "iat": (now := int(time.time())) - 60, "exp": now + 300}
    try:
        return jwt.encode(claims, private_key, algorithm="RS256")
    except (jwt.PyJWTError, UnsupportedAlgorithm, ValueError, TypeError, AttributeError):  # The last for a public key.
        raise SourceError("the GitHub App's privateKey is not an RSA key in PEM form, with no passphrase") from None
