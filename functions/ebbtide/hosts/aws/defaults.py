"""The Lambda function of the `defaults` concern: `POST /admit` behind a function URL."""

import json
import os

from ebbtide.api.objects import Obj
from ebbtide.concerns.defaults import admit
from ebbtide.hosts.aws import function_url
from ebbtide.runtime import admission
from ebbtide.runtime.documents import parse_json
from ebbtide.runtime.settings import Settings


def handler(request: Obj, context: object) -> Obj:
    settings = Settings.from_variables(os.environ)

    def review(body: bytes) -> Obj:
        reviewed = admission.review(parse_json(body), [admit], settings)
        return function_url.answer(200, "application/json", json.dumps(reviewed))

    return function_url.post(request, "/admit", review)
