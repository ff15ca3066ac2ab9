"""Retrying a request. Unlike a function, the agent can afford to wait."""

import itertools
import time
from collections.abc import Callable
from typing import TypeVar

from ebbtide.common import logs
from ebbtide.common.ratelimit import backoff
from ebbtide.kube.errors import ApiError

T = TypeVar("T")
_FINAL = (400, 404, 413, 422)


def retry(request: Callable[[], T], seconds: float = 60) -> T:
    """A 403 is retried too, since a Role takes a moment to reach every API server."""
    give_up_at, failures = time.monotonic() + seconds, itertools.count(1)
    while True:
        try:
            return request()
        except ApiError as error:
            if error.code in _FINAL or time.monotonic() > give_up_at:
                raise
            logs.failure("retrying a request", error)
            time.sleep(max(error.retry_after, backoff(next(failures), first=0.1, longest=5)))
