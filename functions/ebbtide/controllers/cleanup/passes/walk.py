"""Goes through a rule's lists page by page, and can stop and go on between any two objects."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ebbtide.common.ratelimit import backoff
from ebbtide.controllers.cleanup.objects.observe import read_page
from ebbtide.controllers.cleanup.objects.scope import Scope
from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.controllers.cleanup.passes.deleter import Deleter
from ebbtide.kube.client import PAGE_SIZE, Kube
from ebbtide.kube.errors import ApiError
from ebbtide.resources.cleanup.records import Progress

_MAX_RESTARTS = 3
_MAX_RETRIES = 4
_PAGE_BYTES = 1_500_000
#: Answers after which a list is not tried again, and the reason that each gives the policy.
_FINAL = {400: "SpecInvalid", 403: "Forbidden", 404: "UnknownKind", 405: "SpecInvalid"}


@dataclass
class Walk:
    kube: Kube
    deleter: Deleter
    progress: Progress
    on_page: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        scopes = sorted(self.deleter.rule.scopes, key=lambda scope: scope.key)
        self._scopes = [scope for scope in scopes if scope.key >= self.progress.scope and not self.progress.done]
        if not self._scopes or self._scopes[0].key != self.progress.scope:
            self._enter_scope()
        for warning in self.deleter.rule.warnings:
            self.progress.tally.add_warning(warning)
        for reason, problem in self.deleter.rule.problems:
            self.progress.tally.add_problem(reason, problem)

    def advance(self, pages: int, seconds: float) -> float:
        """Works until the walk is done or a budget is used up. Returns how long to pause before going on."""
        stop_at = time.monotonic() + seconds
        for _ in range(pages):
            if self.progress.done:
                break
            try:
                pause = self._page(self._scopes[0], stop_at)
                self.deleter.end_batch()
            except ApiError as error:
                pause = self._recover(self._scopes[0], error)
            self.on_page()
            if pause or time.monotonic() > stop_at:
                return pause
        return 0

    def _page(self, scope: Scope, stop_at: float) -> float:
        progress = self.progress
        # Stale candidates do no harm, as deletes have preconditions. After any trouble, ask etcd.
        cached, size = not (progress.restarts or progress.retries), scope.page_size or progress.page_size or PAGE_SIZE
        try:
            objects, token = read_page(self.kube, replace(scope, page_size=size), progress.token, cached=cached)
        except ApiError as error:
            if error.code != 410:
                raise
            self._renew(scope, error)  # Only here: the token in a look-up's 410 belongs to another list.
            return 0
        pause, must_stop, handled = 0.0, False, progress.after
        for obj in (each for each in objects if each.list_key > handled) if handled else objects:
            if must_stop:  # Only with an object left, so that a page that is done is not read again.
                return pause
            deleted = progress.tally.deleted
            self.deleter.handle(obj)
            progress.after = obj.list_key
            if progress.retries:  # Setting a model's field is slow, and this runs for each object.
                progress.retries = 0
            pause = self.deleter.rule.wait_after_delete if progress.tally.deleted > deleted else 0
            must_stop = pause > 0 or time.monotonic() > stop_at
        progress.token, progress.after, progress.retries = token, "", 0
        if not token:  # A page may be empty and still have one.
            self._leave_scope()
        elif scope.page_size is None:
            progress.page_size = _next_size(size, objects)
        return pause

    def _renew(self, scope: Scope, expired: ApiError) -> None:
        progress = self.progress
        if (fresh := expired.fresh_token) and fresh != progress.token:
            progress.token = fresh
        elif progress.restarts < _MAX_RESTARTS:
            progress.token, progress.after, progress.restarts = "", "", progress.restarts + 1
        else:
            self._give_up(scope, expired)

    def _recover(self, scope: Scope, error: ApiError) -> float:
        if error.code in _FINAL or self.progress.retries >= _MAX_RETRIES:
            self._give_up(scope, error)
            return 0
        self.progress.retries += 1
        if not self.progress.after:  # The page may have grown too large for the objects that it has come to.
            self.progress.page_size = None
        return max(error.retry_after, backoff(self.progress.retries, first=1, longest=30))

    def _give_up(self, scope: Scope, error: ApiError) -> None:
        self.progress.tally.add_problem(_FINAL.get(error.code, "ListFailed"), f"{scope.key}: {error}")
        self._leave_scope()

    def _leave_scope(self) -> None:
        del self._scopes[0]
        self._enter_scope()

    def _enter_scope(self) -> None:
        progress = self.progress
        progress.scope, progress.done = (self._scopes[0].key, False) if self._scopes else ("", True)
        progress.token, progress.after, progress.retries, progress.restarts = "", "", 0, 0
        progress.page_size = None


def _next_size(size: int, objects: Sequence[ObjectView]) -> int:
    """The API server goes through the whole collection for each page, so a long list needs long pages."""
    sample = [len(json.dumps(each.raw)) for each in objects[:: len(objects) // 50 + 1]]
    fitting = _PAGE_BYTES * len(sample) // sum(sample) if sample else size
    return max(PAGE_SIZE, min(size * 5 // 4, fitting))
