"""Who may see the status page. A forged event is harmless but a log is not, so no flag opens it to all."""

from collections.abc import Callable
from urllib.parse import urlsplit

from flask import Request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from ebbtide.common.errors import BadInput
from ebbtide.common.network import is_loopback
from ebbtide.hosts.http import auth
from ebbtide.runtime.controller import Context
from ebbtide.runtime.settings import HostSettings

_REMEDY = "start the host with --auth-token-file or --oidc-audience"
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP", "Via")
_CHALLENGES = [WWWAuthenticate("Basic", {"realm": "Ebbtide"}), WWWAuthenticate("Bearer")]

#: Raises unless the request may be answered.
Guard = Callable[[Request], None]


def guard(context: Context[HostSettings]) -> Guard:
    try:
        if auth.demands_token(context.settings):
            return _with_token(auth.gate(context.kube, context.settings))
    except BadInput:  # A host that takes no events runs whatever these settings say.
        return _closed("the status page is off, as the host's settings for authentication cannot be used")
    if is_loopback(context.settings.host):
        return _from_this_machine
    return _closed(f"the status page is off beyond loopback; {_REMEDY}")


def _with_token(gate: auth.Gate) -> Guard:
    """A browser sends the token as a password. It does so for any site that asks it to, so events never accept one."""

    def check(request: Request) -> None:
        given = request.authorization
        token = (given.password or "").strip() if given and given.type == "basic" else auth.bearer_token(request)
        if not gate(token):
            raise Unauthorized("give this host's token as the password, with any user name", None, _CHALLENGES)

    return check


def _from_this_machine(request: Request) -> None:
    """Any site can point its own name at loopback, but the browser then still sends that name."""
    try:
        name = urlsplit(f"//{request.headers.get('Host', '')}").hostname or ""
    except ValueError:
        name = ""
    if not is_loopback(name) or any(header in request.headers for header in _PROXY_HEADERS):
        raise Forbidden(f"open the status page at localhost and through no proxy, or {_REMEDY}")


def _closed(why: str) -> Guard:
    def refuse(request: Request) -> None:
        raise Forbidden(why)

    return refuse
