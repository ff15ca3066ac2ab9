"""Decides, from what was read and nothing else, what a Stack needs now."""

from dataclasses import replace

from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack import wakes
from ebbtide.controllers.stack.decision import RETRY_STALLED, Decision, Labels, stalled, working
from ebbtide.controllers.stack.inputs import changes
from ebbtide.controllers.stack.lifecycle import (
    approval,
    cancel,
    destroy,
    files,
    idle,
    missing_output,
    prerequisites,
    refusal,
    result,
    run,
    steps,
)
from ebbtide.controllers.stack.lifecycle.steps import next_step
from ebbtide.controllers.stack.notifications import changes as notifications
from ebbtide.controllers.stack.observed import Observed
from ebbtide.controllers.stack.outputs import publish
from ebbtide.controllers.stack.status import conditions, metadata
from ebbtide.kube.errors import ApiError
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.view import AWAITING_APPROVAL, StackView
from ebbtide.resources.update import runs
from ebbtide.runtime import plan
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import Plan, Write

_GIVE_UP = " To delete the Stack and leave its resources, set spec.destroyOnFinalize to false."


def decide(observed: Observed) -> Plan:
    stored = observed.stack
    if stored.is_deleting and names.STACK_FINALIZER not in stored.finalizers:
        return Plan()
    if observed.uninstalled:  # A run in progress is held by its Workspace.
        return destroy.release(observed)
    unrecorded, (observed, of_result) = observed, _record(observed)

    def refused(write: Write, error: ApiError) -> Plan:
        if observed.last_destroy and (write.verb, write.ref) == ("patch", observed.last_destroy.ref):
            return decide(replace(unrecorded, last_destroy=None))  # Its log is not worth holding the Stack for.
        if write in of_result.writes and (rest := publish.without(observed.publication, write, error)):
            return decide(replace(unrecorded, publication=rest))
        if write in of_result.writes:  # Without its outputs or the key of its inputs, nothing is recorded.
            decision = refusal.stall(stored, write, error, observed.now, keeps_run=True)
            return _plan(stored, unrecorded, decision, Plan(), Plan())
        decision = refusal.stall(observed.stack, write, error, observed.now)
        frees_slot = observed.slots and taken.labels.needs_slot and write.ref.kind != STACK
        return _plan(stored, observed, decision, metadata.give_up_slot(stored) if frees_slot else Plan(), of_result)

    taken = _take_step(observed)
    return replace(_plan(stored, observed, taken, metadata.keep(observed, taken), of_result), if_refused=refused)


def _record(observed: Observed) -> tuple[Observed, Plan]:
    """Enters into the status what has happened since it was written: a run's end, a change, a person's decision."""
    stack, planned = result.record(observed)
    stack, published = publish.record(stack, observed.publication, observed.now)
    observed, planned = replace(observed, stack=stack), published.then(planned)
    observed, of_inputs = _record_inputs(replace(observed, stack=files.take_commit(observed)))
    planned = planned.then(Plan(of_inputs))
    for record in (approval.record, cancel.record):
        stack, more = record(observed, _next_step(observed))
        observed, planned = replace(observed, stack=stack), planned.then(more)
    return observed, planned


def _record_inputs(observed: Observed) -> tuple[Observed, list[Write]]:
    """During a run, the digests stay those that it began with."""
    stack, desired, writes = observed.stack, observed.desired, list[Write]()
    if isinstance(desired, BadInput):
        return observed, writes
    if observed.values and not stack.current_update:
        stack, writes = changes.record(stack, desired, observed.values, observed.now)
    return replace(observed, stack=stack, desired=changes.with_mounts(desired, stack)), writes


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
                or destroy.obstacle(observed)
                or files.obstacle(observed, step)
                or prerequisites.obstacle(observed, step)
                or missing_output.obstacle(observed, step)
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
        markers = [*of_result.markers, *released.markers]
        return Plan(released.writes, of_result.events, markers, reason="It is deleted, and nothing holds it.")
    standing, then = decision.standing, decision.then
    if stored.is_deleting and (
        standing.state == "Stalled" or then.requeue_at or standing.reason == "WaitingForDependents"
    ):
        why, gap, details = standing.message.partition("\n\n")
        standing = replace(standing, message=why[:1800].rstrip(".") + "." + _GIVE_UP + gap + details)
    status = conditions.status_for(observed, replace(decision, standing=standing))
    after = stored.with_status(status)
    of_status = Plan(
        [*decision.first, *plan.set_status(stored, status)],
        conditions.events(stored, after),
        [
            *([Wake(wakes.DEPENDENTS, after.namespace, after.name)] if _has_come_to_rest(stored, after) else ()),
            *(notifications.markers(stored, after) if observed.notifies else ()),
        ],
    )
    whole = of_result.then(of_metadata).then(of_status).then(then)
    return replace(whole, reason=f"{standing.state} ({standing.reason}): {standing.message}")


def _has_come_to_rest(before: StackView, after: StackView) -> bool:
    """Those that wait for it then have something new to do, or to say."""
    has_looked = after.holds("Ready") and (after.inputs != before.inputs or not before.holds("Ready"))
    needs_person = any(conditions.began(before, after, state) for state in ("Stalled", AWAITING_APPROVAL))
    is_held_back = (
        waiting := conditions.began(before, after, "Reconciling")
    ) and waiting.reason == prerequisites.WAITING
    return after.last_update != before.last_update or has_looked or needs_person or bool(is_held_back)
