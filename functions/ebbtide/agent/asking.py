"""What a run tells the functions while it goes on, and what it needs of them."""

import threading
import time
from functools import partial

from ebbtide.agent.failure import RunFailed
from ebbtide.agent.patience import patiently
from ebbtide.common.errors import EbbtideError
from ebbtide.kube import conditions
from ebbtide.kube.client import Kube
from ebbtide.kube.conditions import Condition
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import SECRET, Ref
from ebbtide.kube.objects import Obj, annotation
from ebbtide.resources import names
from ebbtide.resources.kinds import UPDATE
from ebbtide.resources.update import asks, runs

#: Long enough for the functions to restart, and for a sweep to make up for a lost event.
PATIENCE = 300
_LOOK_EVERY = 0.2


class Asking:
    def __init__(self, kube: Kube, update: Obj, interrupt: threading.Event) -> None:
        self._kube, self._update, self._interrupt = kube, update, interrupt
        self._ref = UPDATE.ref_to(update)

    def report(self, fact: Condition) -> None:
        def attempt() -> None:
            update = self._fresh()
            states = conditions.merged(update, [fact], time.time())
            self._kube.set_status(self._ref, update, update.get("status", {}) | {"conditions": states})

        patiently(attempt)

    def check_wanted(self) -> None:
        """After the record is taken. Either this sees that the Update is gone, or the functions see that it runs."""
        patiently(self._fresh)

    def for_claim(self, key: str) -> str | None:
        """Only the stack function can see the other Stacks. Returns the one that has this state already."""
        if annotation(self._update, names.CLAIMED_STATE) == key:
            return None
        self.report(asks.for_claim(key))
        give_up_at = time.monotonic() + PATIENCE
        while time.monotonic() < give_up_at and not self._interrupt.is_set():
            self._update = patiently(self._fresh)
            if annotation(self._update, names.CLAIMED_STATE) == key:
                return None
            if owner := annotation(self._update, names.STATE_OWNER):
                return owner
            time.sleep(_LOOK_EVERY)
        raise RunFailed(runs.ABORTED, "The stack function did not say whether another Stack has this state.")

    def for_parts(self, state: Ref, sets: dict[str, int]) -> None:
        """The workspace function makes the Secrets, and then widens the Role to them."""
        self.report(asks.for_parts(sets))
        try:
            for token, count in sets.items():
                last = SECRET.ref(state.namespace, names.state_parts(state.name, token, count)[-1])
                patiently(partial(self._kube.get, last), PATIENCE)
        except ApiError as error:
            raise EbbtideError(f"the workspace function made no Secrets for a large state: {error}") from None

    def _fresh(self) -> Obj:
        update = self._kube.get(self._ref)
        if not update or update["metadata"]["uid"] != self._update["metadata"]["uid"] or runs.is_complete(update):
            raise RunFailed(runs.DELETED, "The Update was deleted, or declared over, during its run.")
        return update
