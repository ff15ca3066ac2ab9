"""A controller's webhook behind a function URL."""

import json
import os
from typing import Any

from ebbtide.common import logs
from ebbtide.hosts.aws import function_url
from ebbtide.hosts.aws.settings import LambdaSettings
from ebbtide.kube import kubeconfig
from ebbtide.kube.client import Kube
from ebbtide.kube.objects import Obj
from ebbtide.runtime import admission
from ebbtide.runtime.controller import Controller


class WebhookHandler:
    def __init__(self, controller: Controller[Any]) -> None:
        self._controller = controller
        self._mutators = [controller.webhook.new_mutator(_connect)] if controller.webhook else []

    def __call__(self, request: Obj, invocation: object) -> Obj:
        settings, own = self._controller.settings.from_variables(os.environ), f"/admit/{self._controller.name}"

        def review(body: bytes) -> Obj:
            reviewed = admission.review(admission.read(body), self._mutators, settings)
            return function_url.answer(200, "application/json", json.dumps(reviewed))

        return function_url.post(request, own if request.get("rawPath") == own else "/admit", review)


def _connect() -> Kube:
    """Anew at each call, so that a rotated secret takes effect."""
    from ebbtide.hosts.aws.sign_in import sign_in  # It imports botocore, which not every webhook needs.

    settings = LambdaSettings.from_variables(os.environ)
    logs.configure(settings.log_level)
    return kubeconfig.connect(settings, sign_in(settings))
