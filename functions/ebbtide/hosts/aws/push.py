"""The Lambda function that takes pushes: `POST /push` behind a function URL. It has no access to the cluster."""

import os
import time
from functools import cache, lru_cache

from ebbtide.common import logs
from ebbtide.common.errors import BadInput
from ebbtide.hosts.aws import function_url
from ebbtide.hosts.aws.secret import read_secret
from ebbtide.hosts.aws.settings import LambdaSettings
from ebbtide.hosts.push import Pushes, secrets
from ebbtide.kube.objects import Obj
from ebbtide.runtime.queues.sqs import SqsQueue

# Otherwise each request of a stranger would be a paid call to Secrets Manager.
REREAD_SECONDS = 60


def handler(request: Obj, context: object) -> Obj:
    pushes, headers = _set_up(), request.get("headers") or {}
    return function_url.post(request, "/push", lambda body: function_url.text(*pushes.answer(headers, body)))


@cache
def _set_up() -> Pushes:
    settings = LambdaSettings.from_variables(os.environ)
    logs.configure(settings.log_level)
    if not ((name := settings.push_secret) and settings.queue):
        raise BadInput("set EBBTIDE_PUSH_SECRET, and EBBTIDE_QUEUE to the URL of the stack function's queue")

    @lru_cache(maxsize=1)
    def read(period: float) -> list[bytes]:
        return secrets.parse(read_secret(name).encode(), f"the secret {name}")

    return Pushes(lambda: read(time.time() // REREAD_SECONDS), SqsQueue(settings.queue).put)
