"""The Lambda function of the `defaults` concern: `POST /admit` behind a function URL."""

from ebbtide.api.objects import Obj
from ebbtide.concerns.defaults import admit
from ebbtide.hosts.aws import webhook


def handler(request: Obj, context: object) -> Obj:
    return webhook.answer(request, "defaults", admit)
