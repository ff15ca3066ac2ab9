"""What `ebbtide gc run` uses: a whole pass in one process, with no markers and no status, reported as it goes."""

import time
from dataclasses import replace
from typing import Protocol

from ebbtide.common.errors import BadInput
from ebbtide.controllers.cleanup.objects.observe import CachedLookups, read_page
from ebbtide.controllers.cleanup.observe import read_rule
from ebbtide.controllers.cleanup.passes import ceiling
from ebbtide.controllers.cleanup.passes.deleter import Deleter
from ebbtide.controllers.cleanup.passes.walk import Walk
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.resources.cleanup.records import Progress, Tally
from ebbtide.resources.cleanup.schema import CleanupSpec
from ebbtide.runtime.apply import Applier


class Listener(Protocol):
    def on_walk(self, tally: Tally, *, after_count: bool) -> None:
        """A walk through the lists begins, and will keep `tally` up to date."""

    def on_match(self, name: str, outcome: str, reason: str) -> None: ...

    def on_page(self) -> None: ...


class LocalPass:
    def __init__(self, kube: Kube, spec: CleanupSpec) -> None:
        """Changes nothing. Raises BadInput for a policy that cannot work in this cluster."""
        self.spec, self._kube = spec, kube
        self._rule = read_rule(kube, spec, CachedLookups(kube))
        self._check_selectors()

    def run(self, listener: Listener) -> None:
        kube = self._kube
        progress: Progress | None = Progress(counting=True)
        while progress:
            listener.on_walk(progress.tally, after_count=not progress.counting)
            deleter = Deleter(Applier(kube), self.spec, self._rule, CachedLookups(kube), progress, listener.on_match)
            walk = Walk(kube, deleter, progress, listener.on_page)
            while not progress.done:
                if (pause := walk.advance(pages=1, seconds=float("inf"))) and not progress.done:
                    time.sleep(pause)
            progress = ceiling.after_count(progress, self.spec.max_deletes)

    def _check_selectors(self) -> None:
        """Only the API server can tell whether they are valid."""
        if scope := next((scope for scope in self._rule.scopes if scope.labels or scope.fields), None):
            try:
                read_page(self._kube, replace(scope, page_size=1), "", cached=True)
            except ApiError as error:
                if error.code == 400:
                    raise BadInput(f"spec.target: a selector is not valid: {error}") from None
