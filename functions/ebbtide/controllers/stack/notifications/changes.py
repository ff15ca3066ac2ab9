"""Which changes of a Stack's status are worth a notification."""

from ebbtide.controllers.stack import wakes
from ebbtide.controllers.stack.status.conditions import began
from ebbtide.resources.stack.view import AWAITING_APPROVAL, DRIFTED, StackView
from ebbtide.resources.update import runs
from ebbtide.runtime.hints import Resume

HELD, FAILED, STALLED, DRIFT = "held", "failed", "stalled", "drifted"


def markers(before: StackView, after: StackView) -> list[Resume]:
    """Each names only the Stack and the topic. The version keeps a queue from taking two for one."""
    has_failed = after.history != before.history and not after.has_succeeded
    stall = began(before, after, "Stalled")
    topics = {
        HELD: began(before, after, AWAITING_APPROVAL),
        FAILED: has_failed and after.failure_reason not in runs.BY_A_PERSON,
        STALLED: stall and not has_failed and stall.reason not in runs.BY_A_PERSON,
        DRIFT: began(before, after, DRIFTED),
    }
    return [
        Resume(wakes.NOTIFY, after.namespace, after.name, {"topic": topic, "version": before.resource_version})
        for topic, is_due in topics.items()
        if is_due
    ]
