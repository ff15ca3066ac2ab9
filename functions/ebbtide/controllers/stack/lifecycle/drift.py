"""Checks for drift, which are previews in the background of a Stack that is in sync."""

from dataclasses import replace

from ebbtide.controllers.stack.decision import Decision
from ebbtide.controllers.stack.lifecycle import idle
from ebbtide.kube.conditions import Condition
from ebbtide.resources.stack.view import DRIFT_CHECKED, DRIFTED, StackView
from ebbtide.resources.update import records, runs
from ebbtide.resources.update.view import UpdateView
from ebbtide.runtime.plan import KubeEvent


def found_by(update: UpdateView) -> Condition | None:
    pending = update.condition(runs.CHANGES_PENDING)
    return pending and Condition(DRIFTED, pending.status, pending.reason, pending.message)


def record_check(stack: StackView, update: UpdateView, now: float) -> tuple[StackView, list[KubeEvent]]:
    """A check is no sync, so it leaves `lastUpdate` and the outputs alone."""
    drifted, message = found_by(update), f"preview {update.name}: {update.message}"
    checked = Condition(DRIFT_CHECKED, update.outcome == runs.SUCCEEDED, update.outcome, message)
    found = filter(None, [checked, drifted, update.condition(records.NEEDS_ACCEPTANCE)])
    after = stack.without_condition(DRIFT_CHECKED).with_conditions(found, now, drop=[records.NEEDS_ACCEPTANCE])
    events = []
    if not checked.status:
        events.append(KubeEvent(stack, "DriftCheckFailed", message, warning=True))
    elif drifted and drifted.status and drifted != stack.condition(DRIFTED):
        events.append(KubeEvent(stack, "DriftDetected", message, warning=True))
    return after, events


def still_ready(stack: StackView, checking: Decision) -> Decision:
    if checking.standing.state != "Reconciling":
        return checking
    ready = idle.in_sync(stack)
    return replace(
        checking, standing=replace(checking.standing, state=ready.state, reason=ready.reason, message=ready.message)
    )
