"""Pushes from GitHub and GitLab. A push is only a hint: it names a branch, which the stack controller then looks up."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ebbtide.common import logs
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.hosts.push import payload, proof
from ebbtide.runtime import events
from ebbtide.runtime.events import CloudEvent
from ebbtide.runtime.hints import Wake


@dataclass(frozen=True)
class Pushes:
    #: Called for each request, so that secrets can be rotated.
    secrets: Callable[[], list[bytes]]
    store: Callable[[CloudEvent], None]

    def answer(self, headers: Mapping[str, str], body: bytes) -> tuple[str, int]:
        """A message and a status. Anyone may be asking, so the cause of a failure of ours goes only to the log."""
        try:
            return self._take({name.lower(): value for name, value in headers.items()}, body)
        except EbbtideError as error:
            logs.lasting_failure("could not take a push", error)
            return "cannot take a push now; see the log", 503

    def _take(self, headers: dict[str, str], body: bytes) -> tuple[str, int]:
        if not proof.holds(headers, body, self.secrets(), time.time()):
            refusal = "the request has no signature or token that fits the secret, or its timestamp is stale"
            logs.lasting_failure("refused a push", EbbtideError(refusal))
            return refusal, 401
        try:
            keys = payload.branch_keys(headers, body)
        except BadInput as error:
            return str(error), 400
        for key in keys:
            self.store(events.extended(Wake("source", "", key).event(), concern="stack"))
        return ("the branch or tag will be looked up", 202) if keys else ("not a push, so there is nothing to do", 200)
