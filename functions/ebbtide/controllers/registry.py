"""Finds the controllers. Each folder here is one, and its `CONTROLLER` declares it."""

import importlib
import pkgutil
from typing import Any

from ebbtide import controllers
from ebbtide.common.errors import BadInput
from ebbtide.runtime.controller import Controller, Controllers
from ebbtide.runtime.settings import HostSettings

# People wait for these, so each event and each resync comes to them first.
_FIRST = ("stack", "workspace")
_FOLDERS = [each.name for each in pkgutil.iter_modules(controllers.__path__) if each.ispkg]
NAMES = tuple(dict.fromkeys([*_FIRST, *_FOLDERS]))


def load(name: str) -> Controller[Any]:
    """Imports no other controller, which keeps a cold start short."""
    controller: Controller[Any] = importlib.import_module(f"{controllers.__name__}.{name}").CONTROLLER
    return controller


def load_all() -> Controllers:
    return list(map(load, NAMES))


def chosen(settings: HostSettings) -> Controllers:
    """Those that `--concerns` names."""
    named = set(settings.concerns.lower().replace(",", " ").split())
    if unknown := named - {*NAMES, "all", "none"}:
        raise BadInput(f"--concerns: there is no {min(unknown)}; choose from {', '.join(NAMES)}, all and none")
    wanted = [load(name) for name in NAMES if named & {name, "all"}]
    unfit = {each.name for each in wanted if settings.watch_namespace and each.is_cluster_wide}
    if clash := named & unfit:
        raise BadInput(f"--concerns: {min(clash)} works on the whole cluster, and cannot go with --watch-namespace")
    return [each for each in wanted if each.name not in unfit]


def chosen_for_events(settings: HostSettings) -> Controllers:
    return [each for each in chosen(settings) if each.takes_events]
