"""A run's channel to the functions: it reports and asks in its Update's conditions, and they answer in annotations."""

import time
from functools import partial

from ebbtide.agent.retry import retry
from ebbtide.agent.run.failure import RunFailed
from ebbtide.agent.run.interrupt import Interrupt
from ebbtide.common.errors import EbbtideError
from ebbtide.kube.client import Kube
from ebbtide.kube.conditions import Condition
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import SECRET, Ref
from ebbtide.resources import names
from ebbtide.resources.update import runs
from ebbtide.resources.update.records import PartsRequest, StateClaim, parts_condition
from ebbtide.resources.update.view import UpdateView

#: Long enough for the functions to restart, and for the resync to make up for a lost event.
_TIMEOUT = 300
_POLL_EVERY = 0.2


class Channel:
    def __init__(self, kube: Kube, update: UpdateView, interrupt: Interrupt) -> None:
        self._kube, self._update, self._interrupt = kube, update, interrupt

    def report(self, condition: Condition) -> None:
        def attempt() -> None:
            update = self._fresh()
            status = update.status | {"conditions": update.conditions_with([condition], time.time())}
            self._kube.set_status(update.ref, update.raw, status)

        retry(attempt)

    def check_wanted(self) -> None:
        """After the record is taken. Either this sees that the Update is gone, or the functions see that it runs."""
        retry(self._fresh)

    def claim_state(self, key: str) -> str | None:
        """Only the stack controller can see the other Stacks. Returns the one that has this state already."""
        if self._is_granted(key):
            return None
        self.report(StateClaim(key).condition(granted=False))
        give_up_at = time.monotonic() + _TIMEOUT
        while time.monotonic() < give_up_at:
            if self._interrupt.is_set():
                raise self._interrupt.failure()
            self._update = retry(self._fresh)
            if self._is_granted(key):
                return None
            if owner := self._update.annotations.get(names.STATE_OWNER):
                return owner
            time.sleep(_POLL_EVERY)
        raise RunFailed(runs.ABORTED, "The stack function did not say whether another Stack has this state.")

    def request_parts(self, state: Ref, sets: dict[str, int]) -> None:
        """The workspace controller makes the Secrets, and then widens the Role to them."""
        self.report(parts_condition([PartsRequest(token, count) for token, count in sets.items()]))
        try:
            for token, count in sets.items():
                last = SECRET.ref(state.namespace, names.state_parts(state.name, token, count)[-1])
                retry(partial(self._kube.get, last), _TIMEOUT)
        except ApiError as error:
            raise EbbtideError(f"the workspace function made no Secrets for a large state: {error}") from None

    def _is_granted(self, key: str) -> bool:
        return self._update.annotations.get(names.CLAIMED_STATE) == key

    def _fresh(self) -> UpdateView:
        update = self._kube.read(UpdateView, self._update.namespace, self._update.name)
        if update is None or update.uid != self._update.uid or update.is_complete:
            raise RunFailed(runs.DELETED, "The Update was deleted, or declared over, during its run.")
        return update
