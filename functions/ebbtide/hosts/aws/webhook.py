"""Admission behind a function URL, for one concern."""

import json
import os

from ebbtide.api.objects import Obj
from ebbtide.hosts.aws import function_url
from ebbtide.runtime import admission
from ebbtide.runtime.documents import parse_json
from ebbtide.runtime.settings import Settings


def answer(request: Obj, concern: str, mutator: admission.Mutator) -> Obj:
    settings, own = Settings.from_variables(os.environ), f"/admit/{concern}"

    def review(body: bytes) -> Obj:
        reviewed = admission.review(parse_json(body), [mutator], settings)
        return function_url.answer(200, "application/json", json.dumps(reviewed))

    return function_url.post(request, own if request.get("rawPath") == own else "/admit", review)
