"""A deleted Stack: what its destroy runs from, and when it may go."""

from dataclasses import replace

from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack import render
from ebbtide.controllers.stack.decision import Decision, Standing, stalled
from ebbtide.controllers.stack.desired import Desired
from ebbtide.controllers.stack.inputs import record
from ebbtide.controllers.stack.lifecycle import steps
from ebbtide.controllers.stack.observed import Observed
from ebbtide.controllers.stack.sources.revisions import Revision, Unavailable
from ebbtide.controllers.stack.status import metadata
from ebbtide.git.urls import is_commit
from ebbtide.kube.objects import Obj
from ebbtide.resources.stack.view import Edge, StackView
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.state_record import StateRecordView
from ebbtide.runtime import plan
from ebbtide.runtime.plan import Plan, Write

_GRACE_SECONDS = 5


def revision(observed: Observed) -> Revision:
    if isinstance(observed.desired, BadInput):
        return observed.revision
    last, found = observed.stack.last_update, _commit(observed, observed.desired)
    if last and _project_alone(observed, observed.desired):
        return last.last_attempted_commit
    if isinstance(found, Unavailable):
        return Unavailable(f"{found.problem}. The destroy needs the source, so restore it")
    return found


def workspace(observed: Observed, step: steps.Run) -> Obj:
    stack, desired = observed.stack, step.desired
    project = _project_alone(observed, desired)
    wanted = (
        desired.workspace_without_source(project) if project else desired.workspace_at(step.revision, observed.artifact)
    )
    # Once Pulumi has run, a missing stack means a wrong or lost backend. The destroy of a new one would succeed.
    return render.for_existing_stacks(wanted, desired.spec) if stack.project_info else wanted


def obstacle(observed: Observed) -> Decision | None:
    """Destroys go in reverse order. Stacks that are deleted together reach us one by one, so each waits a moment."""
    stack = observed.stack
    grace_ends = (stack.deleted_at or 0) + _GRACE_SECONDS
    # One that is above it too is in a cycle with it, and neither could ever go first.
    above = {stack.name, *observed.upstream}
    above |= {
        each.name
        for each in observed.downstream
        if each.name in stack.edges and each.edges.get(stack.name) != Edge.OUTPUTS
    }
    below = [each for each in observed.downstream if each.latest_run and each.name not in above]
    staying = [each for each in below if not each.is_deleting]
    users = [each.name for each in staying if each.edges.get(stack.name) in (Edge.OUTPUTS, Edge.FORMER)]
    if users and observed.now >= grace_ends:
        return stalled(
            "OutputsInUse", f"The destroy waits for as long as these Stacks use its outputs: {_some(users)}."
        )
    if awaited := [each.name for each in below if each.is_deleting or observed.now < grace_ends]:
        standing = Standing("Reconciling", "WaitingForDependents", f"The destroy comes after: {_some(awaited)}.")
        return Decision(standing, then=Plan(requeue_at=grace_ends if staying and observed.now < grace_ends else None))
    return None


def _some(stacks: list[str]) -> str:
    return ", ".join(sorted(stacks)[:10]) + f" and {len(stacks) - 10} more" * (len(stacks) > 10)


def may_go(observed: Observed, decision: Decision) -> bool:
    stack, busy = observed.stack, observed.workspace and observed.workspace.assignment
    if not stack.is_deleting or stack.current_update or busy:
        return False
    never_could_run = decision.standing.state in ("Stalled", "Suspended") and stack.last_update is None
    return never_could_run or not steps.owes_destroy(stack)


def release(observed: Observed) -> Plan:
    """The records go first, as no resync would find them once the Stack has gone."""
    stack, state_record = observed.stack, observed.state_record
    forgotten = [plan.delete(state_record)] if state_record and _is_spent(state_record, stack) else []
    removed = metadata.remove(stack)
    writes = [*record.drop(stack, observed.inputs), *forgotten, *_keep_log(observed.last_destroy), *removed.writes]
    return replace(removed, writes=writes)


def _keep_log(destroy: UpdateView | None) -> list[Write]:
    """With no owner, it stays for its TTL."""
    would_go = destroy and destroy.has_owner and destroy.ttl_after_completed and not destroy.is_deleting
    return [plan.patch_metadata(destroy, ownerReferences=None)] if destroy and would_go else []


def _is_spent(state_record: StateRecordView, stack: StackView) -> bool:
    """Deleting a Stack and applying it again must not get around a lost state, or what a killed run has left."""
    is_lost = stack.finding and stack.finding.reason in (runs.STATE_LOST, runs.STATE_MISMATCH, runs.STATE_MOVED)
    return bool(state_record.last_begun) and not state_record.has_untracked and not is_lost


def _project_alone(observed: Observed, desired: Desired) -> Obj | None:
    """Pulumi can destroy from its state alone. That comes second, as the project's files may name the backend."""
    stack = observed.stack
    not_fetched = stack.failure_reason == runs.SOURCE_UNAVAILABLE and stack.is_unchanged_since(stack.last_update)
    lacks_source = not_fetched or isinstance(_commit(observed, desired), Unavailable)
    return stack.project_info if lacks_source and stack.last_update and not desired.spec.run_program else None


def _commit(observed: Observed, desired: Desired) -> Revision:
    """The one that made the resources: the branch may be gone, or may have lost the project with the Stack."""
    last, latest = observed.stack.last_update, observed.revision
    if last is None or not is_commit(last.last_attempted_commit) or not desired.follows_branch:
        return latest
    if last.type != "destroy":
        return last.last_successful_commit if is_commit(last.last_successful_commit) else last.last_attempted_commit
    has_failed = observed.stack.failure_reason not in runs.BY_A_PERSON
    asked_again = has_failed and not observed.stack.is_unchanged_since(last)
    return latest if asked_again and isinstance(latest, str) else last.last_attempted_commit
