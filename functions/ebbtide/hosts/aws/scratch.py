"""The Lambda functions of the `scratch` concern: `handler` for events, and `admit` behind a function URL."""

import os

from ebbtide.api.objects import Obj
from ebbtide.concerns.scratch import FUNCTIONS, Admission
from ebbtide.hosts.aws import webhook
from ebbtide.hosts.aws.events import EventHandler
from ebbtide.hosts.aws.sign_in import sign_in
from ebbtide.runtime import kubeconfig, logs
from ebbtide.runtime.kube import Kube
from ebbtide.runtime.settings import Settings


def _connect() -> Kube:
    """Anew for each reading of the nodes, so that a rotated secret takes effect."""
    settings = Settings.from_variables(os.environ)
    logs.configure(settings.log_level)
    return kubeconfig.connect(settings, sign_in(settings))


handler = EventHandler(FUNCTIONS)
_admission = Admission(_connect)


def admit(request: Obj, context: object) -> Obj:
    return webhook.answer(request, "scratch", _admission)
