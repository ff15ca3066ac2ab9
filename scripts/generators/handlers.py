"""The module that Lambda imports for each controller."""

from typing import Any

from ebbtide.install.aws import urls
from ebbtide.runtime.controller import Controller, Controllers
from generators.files import NOTE, ROOT, Files

FOLDER = ROOT / "functions/ebbtide/hosts/aws"


def files(controllers: Controllers) -> Files:
    return {FOLDER / f"{each.name}.py": _module(each) for each in controllers}


def _module(controller: Controller[Any]) -> str:
    imports, handlers = [f"from ebbtide.controllers.{controller.name} import CONTROLLER"], []
    if controller.takes_events:
        imports.append("from ebbtide.hosts.aws.events import EventHandler")
        handlers.append("handler = EventHandler(CONTROLLER)")
    for url in urls.of([controller]):
        imports.append("from ebbtide.hosts.aws.webhook import WebhookHandler")
        handlers.append(f"{url.attribute} = WebhookHandler(CONTROLLER)")
    return "\n".join([f'"""The Lambda handlers of `{controller.name}`. {NOTE}"""', "", *imports, "", *handlers, ""])
