"""Drift, as previews show it."""

from ebbtide.kube import conditions
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import Obj
from ebbtide.kube.view import View
from ebbtide.resources.kinds import STACK
from ebbtide.resources.update import findings, runs
from ebbtide.runtime.plan import KubeEvent

DRIFTED = "Drifted"
#: Its time is that of the last check.
CHECKED = "DriftChecked"


def found_by(update: Obj) -> Condition | None:
    pending = conditions.find(update, runs.CHANGES_PENDING)
    return pending and Condition(DRIFTED, pending.status, pending.reason, pending.message)


def fold_check(stack: Obj, update: Obj, now: float) -> tuple[Obj, list[KubeEvent]]:
    """A check is no sync, so it leaves `lastUpdate` and the outputs alone."""
    reason, name, drifted = runs.outcome(update), update["metadata"]["name"], found_by(update)
    message = f"preview {name}: {update['status'].get('message', '')}"
    checked = Condition(CHECKED, reason == runs.SUCCEEDED, reason, message)
    facts = filter(None, [checked, drifted, conditions.find(update, findings.TYPE)])
    states = conditions.merged(conditions.without(stack, CHECKED), facts, now, drop=[findings.TYPE])
    notices = []
    if not checked.status:
        notices.append(KubeEvent(View(stack, STACK), "DriftCheckFailed", message, warning=True))
    elif drifted and drifted.status and drifted != conditions.find(stack, DRIFTED):
        notices.append(KubeEvent(View(stack, STACK), "DriftDetected", message, warning=True))
    return stack | {"status": stack["status"] | {"conditions": states}}, notices
