"""How panels read the cluster: whole kinds through a cache, and the rest through look-ups."""

import threading
from collections.abc import Callable
from typing import Any

from ebbtide.common.errors import EbbtideError
from ebbtide.controllers import registry
from ebbtide.dashboard.cache import Cache, R, V
from ebbtide.dashboard.lookups import Lookups
from ebbtide.dashboard.reading import Reading
from ebbtide.dashboard.settings import DashboardSettings
from ebbtide.kube.kinds import Ref
from ebbtide.resources.stack.view import StackView
from ebbtide.runtime.controller import Context


class Reader:
    def __init__(self, context: Context[DashboardSettings], stop: threading.Event) -> None:
        self.context, self.kube, self.settings = context, context.kube, context.settings
        self.lookups = Lookups()
        self._stop = stop
        self._controllers = {each.name for each in registry.chosen(context.settings)}

    def cache(self, view: type[V], to_row: Callable[[V], R | None], labels: str = "") -> Cache[R]:
        return Cache(self.context, self._stop, view, to_row, labels)

    def if_off(self, controller: str) -> Reading[Any] | None:
        """What a panel says in place of its content, if the host does not run its controller."""
        if controller in self._controllers:
            return None
        return Reading(None, f"This host does not run the {controller} controller.")

    def stack(self, ref: Ref) -> StackView:
        """It waits for the API server, so call it from a look-up."""
        if self.settings.watch_namespace not in (None, ref.namespace):
            raise EbbtideError(f"This host does not serve the namespace {ref.namespace}.")
        if (stack := self.kube.read(StackView, ref.namespace, ref.name)) is None:
            raise EbbtideError(f"There is no Stack {ref.namespace}/{ref.name}.")
        return stack
