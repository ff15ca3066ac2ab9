"""Which mutators answer at each path below `/admit`. A review does not say which webhook sent it, so the path does."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ebbtide.controllers import registry
from ebbtide.kube.objects import Obj
from ebbtide.runtime import admission
from ebbtide.runtime.admission import Connect, Mutator
from ebbtide.runtime.settings import HostSettings

Reviewers = dict[str, Callable[[Any], Obj]]


def reviewers(settings: HostSettings, connect: Connect) -> Reviewers:
    """By path. That of a controller which is not chosen admits everything as it is."""
    webhooks = {each.name: each.webhook for each in registry.chosen(settings) if each.webhook}
    paths: dict[str, list[Mutator[Any]]] = {f"/admit/{each.name}": [] for each in registry.load_all() if each.webhook}
    paths["/admit"] = []
    for name, webhook in webhooks.items():
        paths[f"/admit/{name}"].append(mutator := webhook.new_mutator(connect))
        narrow = webhook.on_shared_path if len(webhooks) > 1 else None
        paths["/admit"].append(narrow(mutator, connect) if narrow else mutator)
    return {path: partial(admission.review, mutators=chosen, settings=settings) for path, chosen in paths.items()}
