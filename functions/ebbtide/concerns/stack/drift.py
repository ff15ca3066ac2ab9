"""Drift, as previews show it."""

from ebbtide.api import conditions, findings, runs
from ebbtide.api.conditions import Condition
from ebbtide.api.kinds import STACK
from ebbtide.api.objects import Obj
from ebbtide.runtime.plan import Notice

DRIFTED = "Drifted"
#: Its time is that of the last check.
CHECKED = "DriftChecked"


def found_by(update: Obj) -> Condition | None:
    pending = conditions.find(update, runs.CHANGES_PENDING)
    return pending and Condition(DRIFTED, pending.status, pending.reason, pending.message)


def fold_check(stack: Obj, update: Obj, now: float) -> tuple[Obj, list[Notice]]:
    """A check is no sync, so it leaves `lastUpdate` and the outputs alone."""
    reason, name, drifted = runs.outcome(update), update["metadata"]["name"], found_by(update)
    message = f"preview {name}: {update['status'].get('message', '')}"
    checked = Condition(CHECKED, reason == runs.SUCCEEDED, reason, message)
    facts = filter(None, [checked, drifted, conditions.find(update, findings.TYPE)])
    states = conditions.merged(conditions.without(stack, CHECKED), facts, now, drop=[findings.TYPE])
    notices = []
    if not checked.status:
        notices.append(Notice(STACK, stack, "DriftCheckFailed", message, warning=True))
    elif drifted and drifted.status and drifted != conditions.find(stack, DRIFTED):
        notices.append(Notice(STACK, stack, "DriftDetected", message, warning=True))
    return stack | {"status": stack["status"] | {"conditions": states}}, notices
