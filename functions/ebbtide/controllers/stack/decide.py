"""Decides, from what was read and nothing else, what a Stack needs now."""

from dataclasses import replace

from ebbtide.controllers.stack.decision import RETRY_STALLED, Decision, Labels, stalled, working
from ebbtide.controllers.stack.lifecycle import (
    approval,
    cancel,
    destroy,
    idle,
    prerequisites,
    refusal,
    result,
    run,
    steps,
)
from ebbtide.controllers.stack.lifecycle.steps import next_step
from ebbtide.controllers.stack.notifications import changes as notifications
from ebbtide.controllers.stack.observed import Observed
from ebbtide.controllers.stack.status import conditions, metadata
from ebbtide.kube.errors import ApiError
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update import runs
from ebbtide.runtime import plan
from ebbtide.runtime.plan import Plan, Write

_GIVE_UP = " To delete the Stack and leave its resources, set spec.destroyOnFinalize to false."


def decide(observed: Observed) -> Plan:
    stored = observed.stack
    if stored.is_deleting and names.STACK_FINALIZER not in stored.finalizers:
        return Plan()
    if observed.uninstalled:  # A run in progress is held by its Workspace.
        return destroy.release(observed)
    observed, of_result = _record(observed)

    def refused(write: Write, error: ApiError) -> Plan:
        decision = refusal.stall(observed.stack, write, error, observed.now)
        frees_slot = observed.has_slot and write.ref.kind != STACK
        return _plan(stored, observed, decision, metadata.keep(observed, decision) if frees_slot else Plan(), of_result)

    decision = _take_step(observed)
    return replace(_plan(stored, observed, decision, metadata.keep(observed, decision), of_result), if_refused=refused)


def _record(observed: Observed) -> tuple[Observed, Plan]:
    """Enters into the status what has happened since it was written: a run's end, a person's decision, a cancel."""
    stack, planned = result.record(observed)
    observed = replace(observed, stack=stack)
    for record in (approval.record, cancel.record):
        stack, more = record(observed, _next_step(observed))
        observed, planned = replace(observed, stack=stack), planned.then(more)
    return observed, planned


def _next_step(observed: Observed) -> steps.Step:
    revision = destroy.revision(observed) if observed.stack.is_deleting else observed.revision
    return next_step(observed.stack, observed.desired, revision, observed.now)


def _take_step(observed: Observed) -> Decision:
    step = _next_step(observed)
    if isinstance(step, steps.Attempting) and (paused := refusal.pause(observed)):
        return paused
    match step:
        case steps.AwaitRun():
            return run.follow(observed, step)
        case steps.Release():
            return replace(working("Waiting for a run in the workspace to end."), labels=Labels())
        case steps.Invalid(problem):
            return stalled(runs.SPEC_INVALID, problem)
        case steps.Suspended():
            return idle.suspended(observed.stack)
        case steps.AwaitSource(problem):
            return stalled(runs.SOURCE_UNAVAILABLE, problem, observed.now + RETRY_STALLED)
        case steps.Run():
            return (
                idle.state_at_risk(observed, step)
                or prerequisites.obstacle(observed, step)
                or run.start(observed, step)
            )
        case steps.AwaitApproval():
            return approval.hold(observed, step)
        case steps.Failed():
            return idle.after_failure(observed.stack, step)
        case steps.Idle():
            return idle.state_at_risk(observed, step) or idle.after_success(observed, step)


def _plan(stored: StackView, observed: Observed, decision: Decision, of_metadata: Plan, of_result: Plan) -> Plan:
    """`stored` is the Stack as it was read, before any result was recorded in `observed`."""
    if destroy.may_go(observed, decision):
        released = destroy.release(observed)
        return Plan(released.writes, of_result.events, [*of_result.markers, *released.markers])
    standing, then = decision.standing, decision.then
    if stored.is_deleting and (standing.state == "Stalled" or then.requeue_at):
        why, gap, details = standing.message.partition("\n\n")
        standing = replace(standing, message=why[:1800].rstrip(".") + "." + _GIVE_UP + gap + details)
    status = conditions.status_for(observed, replace(decision, standing=standing))
    after = stored.with_status(status)
    of_status = Plan(
        [*decision.first, *plan.set_status(stored, status)],
        conditions.events(stored, after),
        notifications.markers(stored, after) if observed.notifies else (),
    )
    return of_result.then(of_metadata).then(of_status).then(then)
