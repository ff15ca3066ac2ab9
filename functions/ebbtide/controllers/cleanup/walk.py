"""Goes through a rule's lists page by page, and can stop and go on between any two objects."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from ebbtide.common.ratelimit import backoff
from ebbtide.controllers.cleanup import tally
from ebbtide.controllers.cleanup.reaper import Reaper
from ebbtide.controllers.cleanup.scope import Scope
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import Obj, dig
from ebbtide.resources.cleanup.schema import Progress

MAX_RESTARTS = 3
MAX_RETRIES = 4
_FINAL = {400: "SpecInvalid", 403: "Forbidden", 404: "UnknownKind", 405: "SpecInvalid"}


@dataclass
class Walk:
    kube: Kube
    reaper: Reaper
    progress: Progress
    on_page: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        scopes = sorted(self.reaper.rule.scopes, key=lambda scope: scope.key)
        self._scopes = [scope for scope in scopes if scope.key >= self.progress.scope and not self.progress.done]
        if not self._scopes or self._scopes[0].key != self.progress.scope:
            self._enter_scope()
        for warning in self.reaper.rule.warnings:
            tally.note(self.progress.tally.warnings, warning)

    def advance(self, pages: int, seconds: float) -> float:
        """Works until the sweep is done or a budget is used up. Returns how long to pause before going on."""
        stop_at = time.monotonic() + seconds
        for _ in range(pages):
            if self.progress.done:
                break
            try:
                pause = self._page(self._scopes[0], stop_at)
                self.reaper.settle()
            except ApiError as error:
                pause = self._recover(self._scopes[0], error)
            self.on_page()
            if pause or time.monotonic() > stop_at:
                return pause
        return 0

    def _page(self, scope: Scope, stop_at: float) -> float:
        progress, reaper, pause = self.progress, self.reaper, 0.0
        try:
            # Stale candidates do no harm, as deletes have preconditions. After any trouble, ask etcd.
            items, token = scope.page(self.kube, progress.token, cached=not (progress.restarts or progress.retries))
        except ApiError as error:
            if error.code != 410:
                raise
            self._renew(scope, error)  # Only here: the token in a look-up's 410 belongs to another list.
            return 0
        if progress.after:
            items = [obj for obj in items if _key(obj) > progress.after]
        for left, obj in zip(range(len(items), 0, -1), items, strict=True):
            deleted = progress.tally.deleted
            reaper.handle(scope.kind, obj)
            progress.after, progress.retries = _key(obj), 0
            pause = reaper.rule.wait_after_delete if progress.tally.deleted > deleted else 0
            if left > 1 and (pause or time.monotonic() > stop_at):
                return pause
        progress.token, progress.after, progress.retries = token, "", 0
        if not token:  # A page may be empty and still have one.
            self._leave_scope()
        return pause

    def _renew(self, scope: Scope, expired: ApiError) -> None:
        progress = self.progress
        if (fresh := dig(expired.status, "metadata", "continue")) and fresh != progress.token:
            progress.token = fresh
        elif progress.restarts < MAX_RESTARTS:
            progress.token, progress.after, progress.restarts = "", "", progress.restarts + 1
        else:
            self._give_up(scope, expired)

    def _recover(self, scope: Scope, error: ApiError) -> float:
        if error.code in _FINAL or self.progress.retries >= MAX_RETRIES:
            self._give_up(scope, error)
            return 0
        self.progress.retries += 1
        return max(error.retry_after, backoff(self.progress.retries, first=1, longest=30))

    def _give_up(self, scope: Scope, error: ApiError) -> None:
        tally.blame(self.progress.tally, _FINAL.get(error.code, "ListFailed"), f"{scope.key}: {error}")
        self._leave_scope()

    def _leave_scope(self) -> None:
        del self._scopes[0]
        self._enter_scope()

    def _enter_scope(self) -> None:
        progress = self.progress
        progress.scope, progress.done = (self._scopes[0].key, False) if self._scopes else ("", True)
        progress.token, progress.after, progress.retries, progress.restarts = "", "", 0, 0


def _key(obj: Obj) -> str:
    """Sorts as etcd does."""
    return f"{obj['metadata'].get('namespace', '')}/{obj['metadata']['name']}"
