"""Tells whoever decided on a plan whether that took effect."""

from ebbtide.controllers.stack import wakes
from ebbtide.kube.conditions import Condition
from ebbtide.resources.plan.view import ACCEPTED, PlanView
from ebbtide.resources.stack.update_names import plan_id
from ebbtide.resources.stack.view import StackView
from ebbtide.runtime import plan
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import KubeEvent, Plan


def decide(found: PlanView, stack: StackView | None, now: float) -> Plan:
    """The Stack records the decision itself, and then wakes this again."""
    id_, saved = plan_id(found.name), stack.saved_plan if stack else None
    is_saved = saved is not None and saved.update == found.name
    if stack and saved and is_saved and found.review and saved.approved_by is None and stack.held_plan:
        return Plan(markers=[Wake(wakes.STACK, stack.namespace, stack.name)])
    is_in_history = stack is not None and any(run.plan == id_ and run.by for run in stack.history.runs)
    if is_in_history or (saved and is_saved and saved.approved_by):
        return _answered(found, Condition(ACCEPTED, True, "Recorded"), now)
    if is_saved and found.review:  # The Stack is suspended or stalled, or applies it unasked.
        return Plan()
    ignored = Condition(ACCEPTED, False, "NotCurrent", not_current(id_, stack))
    warning = KubeEvent(stack or found, "DecisionIgnored", ignored.message, warning=True)
    return _answered(found, ignored, now).then(Plan(events=[warning]))


def not_current(id_: str, stack: StackView | None) -> str:
    held = stack.held_plan if stack else None
    instead = f"The current plan is {held.id}." if held else "No plan waits for approval."
    return f"{id_[:80]} is not a plan that waits for approval, so nothing was done. {instead}"


def _answered(found: PlanView, answer: Condition, now: float) -> Plan:
    return Plan(plan.set_status(found, found.with_conditions([answer], now).status))
