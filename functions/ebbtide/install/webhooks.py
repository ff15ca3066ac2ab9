"""MutatingWebhookConfigurations. A webhook that is down is skipped, so it cannot block the cluster."""

import base64
from collections.abc import Callable

from ebbtide.install import rights
from ebbtide.install.common import HOME, NAME, named
from ebbtide.kube.kinds import WEBHOOK
from ebbtide.kube.objects import Obj, compact
from ebbtide.runtime.admission import Admits
from ebbtide.runtime.controller import Controllers


def below_url(controllers: Controllers, url: str, ca: bytes) -> Obj:
    bundle = base64.b64encode(ca).decode()
    return configuration(NAME, controllers, lambda name: compact(url=f"{url.rstrip('/')}/{name}", caBundle=bundle))


def in_cluster(controllers: Controllers, namespace: str = HOME) -> Obj:
    service = {"namespace": namespace, "name": named(rights.WEBHOOK)}
    return configuration(NAME, controllers, lambda name: {"service": service | {"path": f"/admit/{name}"}})


def configuration(name: str, controllers: Controllers, client: Callable[[str], Obj], seconds: int = 3) -> Obj:
    """`client` says how the API server reaches the controller of a name."""
    hooks = [
        _hook(each.name, admits, client(each.name), seconds)
        for each in controllers
        if each.webhook
        for admits in each.webhook.admits
    ]
    return WEBHOOK.new({"name": name}, webhooks=hooks)


def _hook(controller: str, admits: Admits, client: Obj, seconds: int) -> Obj:
    kind = admits.kind
    rule = {
        "apiGroups": [kind.group],
        "apiVersions": [kind.api_version.rpartition("/")[2]],
        "resources": [kind.plural],
        "operations": list(admits.operations),
    }
    return {
        "name": f"{kind.plural}.{controller}.ebbtide.dev",
        "clientConfig": client,
        "rules": [rule],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "reinvocationPolicy": "IfNeeded",
        "timeoutSeconds": seconds,
    } | compact(namespaceSelector=admits.opt_in and {"matchLabels": {admits.opt_in: "enabled"}})
