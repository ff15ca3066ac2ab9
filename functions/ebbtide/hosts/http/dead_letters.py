"""Keeps an event that Knative's Broker gave up on."""

import base64

from ebbtide.common.errors import BadInput
from ebbtide.runtime import hints
from ebbtide.runtime.events import CloudEvent
from ebbtide.runtime.queues import Queue


def dead_letter(queue: Queue, event: CloudEvent) -> None:
    try:
        kept = hints.names_only(event) or event
    except BadInput:  # Its data may be why it died, and may hold secrets.
        kept = CloudEvent(event.get_attributes(), None)
    code, said = event.get_extension("knativeerrorcode"), _last_body(event)
    queue.put_dead(kept, f"the sender gave up; the last answer was {code}{said and ': '}{said}")


def _last_body(event: CloudEvent) -> str:
    """Knative passes it on in base64. Another sender may not."""
    given = str(event.get_extension("knativeerrordata") or "")
    try:
        return base64.b64decode(given, validate=True).decode(errors="replace")
    except ValueError:
        return given
