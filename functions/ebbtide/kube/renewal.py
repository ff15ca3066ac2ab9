"""Keeps a connection's credentials fresh, as files are rotated and plugins' answers expire."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import urllib3

from ebbtide.common import logs
from ebbtide.common.errors import EbbtideError

REREAD_SECONDS = 10
_MARGIN_SECONDS = 60
_SHORTEST_PAUSE = 1


@dataclass(frozen=True, repr=False)
class Login:
    authorization: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    #: The content of `cert_file`, which may change under one name.
    certificate: bytes = b""
    #: For a plugin's answer, which is used until then or until it is refused. None for what files hold.
    expires: float | None = field(default=None, compare=False)

    @property
    def is_empty(self) -> bool:
        return not (self.authorization or self.certificate)


def next_load(login: Login, now: float) -> float:
    """A plugin may repeat its answer until just before the end, so the pauses shrink towards that."""
    if login.expires is None or login.is_empty or login.expires <= now:
        return now + REREAD_SECONDS
    left = login.expires - now
    return now + max(left - _MARGIN_SECONDS, left / 2, _SHORTEST_PAUSE)


class Renewal:
    """Goes by the wall clock, which also runs while the process is frozen or the machine sleeps."""

    def __init__(self, first: Login, load: Callable[[], Login], pool: urllib3.PoolManager) -> None:
        self._login, self._load, self._pool, self._lock = first, load, pool, threading.Lock()
        self._due, self._changed_at, self._refused_at = next_load(first, time.time()), -math.inf, -math.inf

    def authorization(self) -> str | None:
        with self._lock:
            if time.time() >= self._due:
                self._reload()
            return self._login.authorization

    def after_refusal(self, sent_at: float) -> bool:
        """Whether there are newer credentials than a request had at `sent_at`, by the monotonic clock."""
        with self._lock:
            if self._changed_at < sent_at and time.monotonic() >= self._refused_at + _SHORTEST_PAUSE:
                self._reload()
                self._refused_at = time.monotonic()
            return self._changed_at >= sent_at

    def _reload(self) -> None:
        try:
            if (login := self._load()).is_empty and not self._login.is_empty:
                raise EbbtideError("the kubeconfig gives none")
        except EbbtideError as error:  # A file may be half written, and the old ones may still do.
            logs.lasting_failure("could not renew the credentials", error)
            self._due = time.time() + REREAD_SECONDS
            return
        if replace(login, authorization=None) != replace(self._login, authorization=None):
            self._pool.connection_pool_kw.update(cert_file=login.cert_file, key_file=login.key_file)
            self._pool.clear()  # An open connection would go on with the old certificate.
        if login != self._login:
            self._changed_at = time.monotonic()
        self._login, self._due = login, next_load(login, time.time())
