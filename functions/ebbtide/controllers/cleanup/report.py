"""What the commands use: a whole pass in one process, the history and its copies, and the account of a policy."""

import time
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.common.times import format_time, parse_duration
from ebbtide.controllers.cleanup.copies import expiry, history, sealing
from ebbtide.controllers.cleanup.copies.keeper import Keeper, Origin
from ebbtide.controllers.cleanup.copies.restore import FAILED, Restorer, Result
from ebbtide.controllers.cleanup.decide import due_time
from ebbtide.controllers.cleanup.objects.observe import CachedLookups, read_page
from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.controllers.cleanup.observe import read_rule
from ebbtide.controllers.cleanup.passes import ceiling, deleter
from ebbtide.controllers.cleanup.passes.walk import Walk
from ebbtide.controllers.cleanup.rules.fallout import Fallout
from ebbtide.controllers.cleanup.rules.rule import Decision
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import SELF_REVIEW
from ebbtide.kube.objects import Obj
from ebbtide.resources.cleanup.records import Progress, Tally
from ebbtide.resources.cleanup.schema import CleanupSpec
from ebbtide.resources.cleanup.view import CleanupPolicyView
from ebbtide.runtime.apply import Applier

__all__ = [
    "FAILED",
    "Decision",
    "Fallout",
    "LocalPass",
    "ObjectView",
    "Restorer",
    "Result",
    "due_time",
    "explain",
    "history",
]


def explain(policy: CleanupPolicyView, now: float) -> Obj:
    current, last, due = policy.current_pass, policy.last_pass, due_time(policy, now)
    state, problem = policy.state
    return {
        "name": policy.name,
        "state": state,
        "message": problem,
        "currentSweep": current and current.stored(),
        "lastSweep": last and last.stored(),
        "totals": policy.totals.stored(),
        "nextSweep": format_time(due) if due and not current else None,
    }


class Listener(deleter.Listener, Protocol):
    def on_walk(self, tally: Tally, *, after_count: bool) -> None:
        """A walk through the lists begins, and will keep `tally` up to date."""

    def on_page(self) -> None: ...


class LocalPass:
    def __init__(self, kube: Kube, name: str, spec: CleanupSpec, home: str) -> None:
        """Changes nothing. Raises BadInput for a policy that cannot work in this cluster."""
        self.spec, self._kube, self._origin = spec, kube, Origin(name, "", home)
        self._rule = read_rule(kube, spec, CachedLookups(kube), home)
        self._check_selectors()

    @property
    def keeps_copies(self) -> bool:
        return not self.spec.dry_run and parse_duration(self.spec.copies.keep_for) > 0

    def run(self, listener: Listener, pass_id: str) -> None:
        kube, spec, applier = self._kube, self.spec, Applier(self._kube)
        progress: Progress | None = Progress(pass_id=pass_id, counting=True)
        while progress:
            if self.keeps_copies and not progress.counting:
                self._prepare_copies(applier)
            listener.on_walk(progress.tally, after_count=not progress.counting)
            keeper = Keeper(applier, spec.copies, self._origin, progress)
            acting = deleter.Deleter(applier, spec, self._rule, CachedLookups(kube), progress, keeper, listener)
            walk = Walk(kube, acting, progress, listener.on_page)
            while not progress.done:
                if (pause := walk.advance(pages=1, seconds=float("inf"))) and not progress.done:
                    time.sleep(pause)
            progress = ceiling.after_count(progress, spec.max_deletes)

    def _prepare_copies(self, applier: Applier) -> None:
        try:
            sealing.read_key(self._kube, self._origin.home, may_make=True)
        except EbbtideError as error:
            raise EbbtideError(f"no copies can be kept: {error}. To delete without, give --keep-for 0") from error
        review = self._kube.create(SELF_REVIEW, SELF_REVIEW.new({}))
        self._origin = self._origin._replace(by=review["status"]["userInfo"]["username"])
        with suppress(ApiError):  # No controller may be running to do this.
            while expiry.delete_some(applier):
                pass

    def _check_selectors(self) -> None:
        """Only the API server can tell whether they are valid."""
        if scope := next((scope for scope in self._rule.scopes if scope.labels or scope.fields), None):
            try:
                read_page(self._kube, replace(scope, page_size=1), "", cached=True)
            except ApiError as error:
                if error.code == 400:
                    raise BadInput(f"spec.target: a selector is not valid: {error}") from None
