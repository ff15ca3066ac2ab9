"""The Lambda function of a controller's webhook. The API server cannot sign a request for IAM, so its URL is public."""

from dataclasses import dataclass, replace
from typing import Any

from ebbtide.install import rights, webhooks
from ebbtide.install.aws import cloudformation as cf
from ebbtide.install.common import NAME, named
from ebbtide.kube.objects import Obj, compact
from ebbtide.runtime.controller import Controller, Controllers

_SECONDS = 5
# The controller manager makes up to 30 pods at once, and a URL takes ten requests a second for each instance.
_MOST_INSTANCES = 50


@dataclass(frozen=True)
class Url:
    controller: Controller[Any]
    function: str
    #: CloudFormation's, which holds if the parameter `NAMEWebhook` is true. Otherwise there is no URL.
    condition: str
    #: The name of the MutatingWebhookConfiguration, and of its file in infra/lambda.
    configuration: str
    file: str
    path: str
    when_throttled: str = "objects are admitted as they are"
    #: Whether the alarms exist even without the URL.
    always_alarmed: bool = False

    @property
    def attribute(self) -> str:
        """Of the controller's handler module."""
        return "admit" if self.controller.takes_events else "handler"


# Deployments and the manual hold these names, which do not follow the pattern.
_IRREGULAR: dict[str, Obj] = {
    "defaults": {
        "function": "defaults",
        "condition": "GivesDefaults",
        "configuration": NAME,
        "file": "webhook.yaml",
        "path": "admit",
        "when_throttled": "objects are admitted without defaults",
        "always_alarmed": True,
    },
    "scratch": {
        "function": "webhook",
        "condition": "Admits",
        "when_throttled": "pods are admitted without a request for their disk",
    },
}


def of(controllers: Controllers) -> list[Url]:
    return [replace(_regular(each), **_IRREGULAR.get(each.name, {})) for each in controllers if each.webhook]


def _regular(controller: Controller[Any]) -> Url:
    name = controller.name
    return Url(
        controller,
        function=f"{name}Webhook",
        condition=f"{cf.logical_id(name)}Admits",
        configuration=named(name),
        file=f"{name}-webhook.yaml",
        path=f"admit/{name}",
    )


def configuration(url: Url) -> Obj:
    """Whoever applies it puts in the function's URL."""
    client = {"url": f"https://function-url.invalid/{url.path}"}
    return webhooks.configuration(url.configuration, [url.controller], lambda name: client, _SECONDS)


def sections(url: Url) -> Obj:
    id_, controller = cf.logical_id(url.function), url.controller
    wanted = "${strToBool(${param:" + controller.name + "Webhook, 'false'})}"
    # A webhook that needs no rights gets no way into the cluster.
    account = rights.WEBHOOK if controller.webhook and controller.webhook.rights else None
    function = {
        "handler": f"ebbtide.hosts.aws.{controller.name}.{url.attribute}",
        "role": f"{id_}Role",
        "url": wanted,
        "timeout": _SECONDS,
        # Only with a URL, as an AWS account must keep 100 unreserved, and a new one may have fewer in all.
        "reservedConcurrency": {"Fn::If": [url.condition, _MOST_INSTANCES, cf.NO_VALUE]},
    }
    conditions: Obj = {url.condition: {"Fn::Equals": [wanted, True]}}
    resources = {f"{id_}Role": cf.role(id_, account=account)} | _alarms(url, id_)
    if account:
        on_eks = f"{url.condition}OnEks"
        function["environment"] = cf.sign_in_variables(account)
        conditions[on_eks] = {"Fn::And": [{"Condition": url.condition}, {"Condition": "OnEks"}]}
        resources[f"{id_}Access"] = cf.access_entry(id_, account, on_eks)
    return {
        "functions": {url.function: function},
        "resources": compact(Conditions=conditions, Resources=resources, extensions=account and cf.in_vpc(id_)),
    }


def _alarms(url: Url, id_: str) -> Obj:
    only = {} if url.always_alarmed else {"Condition": url.condition}
    throttled = f"The function URL is at its cap, so {url.when_throttled}."
    return {
        f"{id_}ErrorsAlarm": cf.errors_alarm(id_) | only,
        f"{id_}ThrottlesAlarm": cf.function_alarm(id_, "Throttles", throttled) | only,
    }
