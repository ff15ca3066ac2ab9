"""A Stack that has a saved plan: whether that still stands, what a person has said to it, and the wait for that."""

from dataclasses import replace

from ebbtide.common.times import format_time
from ebbtide.controllers.stack import wakes
from ebbtide.controllers.stack.decision import Decision, Standing
from ebbtide.controllers.stack.lifecycle import idle, result, schedule, steps
from ebbtide.controllers.stack.observed import Observed
from ebbtide.resources.stack.records import PLANNED
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update import records, runs
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import KubeEvent, Plan


def record(observed: Observed, step: steps.Step) -> tuple[StackView, Plan]:
    """The Stack with the decision in its status, or without a plan that is void."""
    stack, found = observed.stack, observed.stack_plan
    if (saved := stack.saved_plan) is None or not isinstance(step, steps.Attempting | steps.Release):
        return stack, Plan()
    review = found.review if found and saved.approved_by is None else None
    is_released = isinstance(step, steps.Run) and step.plan is not None
    # A rejection stands even if the mode has been lowered since.
    if isinstance(step, steps.AwaitSource) or (is_released and (review is None or review.approves)):
        return stack, Plan()
    answer = [Wake(wakes.PLANS, stack.namespace, saved.update)] if found and found.has_decision else []
    if not (is_released or isinstance(step, steps.AwaitApproval)) or found is None or found.document is None:
        void = KubeEvent(stack, runs.PLAN_OUTDATED, f"{saved.id} was approved, but no longer holds.", warning=True)
        dropped = stack.without_condition(PLANNED).without_condition(records.FILES)  # Those were the plan's.
        return dropped, Plan(events=[void] if saved.approved_by else [], markers=answer)
    if review is None:
        return stack, Plan()
    said = f"{review.by} {'approved' if review.approves else 'rejected'} {saved.id}."
    if review.approves:
        stack = stack.with_conditions([replace(saved, approved_by=review.by).condition()], observed.now)
        return stack, Plan(events=[KubeEvent(stack, "PlanApproved", said)], markers=answer)
    never_ran = result.Unrun(saved.type, saved.commit, saved.cause, runs.PLAN_REJECTED, said, review.by)
    return result.record_unrun(stack, never_ran, observed.now), Plan(markers=answer)


def hold(observed: Observed, step: steps.AwaitApproval) -> Decision:
    """It asks for no slot, and a workspace that may be reclaimed goes at once."""
    name, saved, expires = observed.stack.name, step.plan, schedule.expiry(step.plan, step.desired)
    message = (
        f"The {saved.type} waits for approval until {format_time(expires)}: {saved.counts}. See `ebbtide plan {name}`, "
        f"then run `ebbtide approve {name} {saved.id}` or `ebbtide reject {name} {saved.id}`."
    )
    standing = Standing("AwaitingApproval", "Destructive" if saved.counts.is_destructive else "Changes", message)
    has_state = observed.workspace and observed.workspace.pod_with_state
    return idle.wait(observed, standing, None if step.desired.retain_for is None or has_state else 0, expires)
