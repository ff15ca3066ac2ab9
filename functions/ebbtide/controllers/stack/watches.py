"""The changes that matter to each reconciler, and when it has work due without one."""

from collections.abc import Callable
from typing import Any

from ebbtide.controllers.stack import plans, retention
from ebbtide.controllers.stack.desired import Desired, desired_or_error, published_key
from ebbtide.controllers.stack.inputs import changes
from ebbtide.controllers.stack.inputs import poll as inputs_poll
from ebbtide.controllers.stack.lifecycle import schedule, steps
from ebbtide.controllers.stack.lifecycle.steps import next_step
from ebbtide.controllers.stack.outputs import publish
from ebbtide.controllers.stack.slots import table
from ebbtide.controllers.stack.sources import poll, revisions
from ebbtide.controllers.stack.sources.view import PublishedView
from ebbtide.kube.conditions import Condition
from ebbtide.kube.kinds import CONFIG_MAP, NAMESPACE, Kind
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import FLUX_SOURCES, PROGRAM, STACK, STACK_PLAN, UPDATE, WORKSPACE
from ebbtide.resources.plan.view import PREVIEW_PREFIX, PlanView
from ebbtide.resources.stack.update_names import stack_of_update
from ebbtide.resources.stack.view import AWAITING_APPROVAL, DRIFTED, RECLAIMED, StackView
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView
from ebbtide.runtime.controller import Watch


def _requests(stack: StackView) -> object:
    ours = (names.PREFIX, names.RECONCILE_REQUEST)
    annotations = {key: value for key, value in stack.annotations.items() if key.startswith(ours)}
    labels = [stack.labels.get(key) for key in (names.APPROVAL, names.SHARD)]
    return stack.generation, annotations | dict.fromkeys((names.USAGE, names.REVISION)), labels


def _availability(workspace: WorkspaceView) -> object:
    ready, assignment = workspace.condition("Ready"), workspace.assignment
    if workspace.generation == 1 and not (ready and (ready.status or ready.message)):
        return None  # The Stack that has just made it knows as much.
    if assignment and stack_of_update(assignment.update) == workspace.name:
        return None  # Nothing until its own run has ended, which frees the workspace.
    return workspace.generation, workspace.status, assignment and assignment.update


def _surprises(update: UpdateView) -> object:
    """The end of a run that has begun is not among them, as the Stack hears of that when its workspace is freed."""
    found = (
        update.is_complete and update.started_at is None,
        update.generation > 1 and update.generation,
        update.asked_state,
    )
    return found if any(found) else None


def _progress(update: UpdateView) -> object:
    """A Stack itself says when it is done with its Update."""
    is_routine = update.belongs_to_stack and update.generation == 1 and not update.is_deleting
    return None if is_routine else (update.is_running, update.is_complete, update.spec)


def _unrecorded_due(update: UpdateView, now: float) -> float | None:
    """The resync may be backing off from a Stack whose run was a long one."""
    return now if update.is_complete and update.belongs_to_stack and update.pending_on else None


def _waiting_since(stack: StackView) -> float | None:
    has_news = not stack.is_observed or stack.has_new_request or stack.wants_cancel
    is_waiting = stack.holds("Reconciling") or stack.holds("Stalled")
    return max(stack.last_news_at, stack.last_ended_at) if is_waiting and not has_news else None


def _last_news(obj: View) -> float:
    return obj.last_news_at


def _stack_due(stack: StackView, now: float) -> float | None:
    """When to wake the Stack if no event or timer does. That is at once, unless its status shows it at rest."""
    if (
        not stack.is_observed
        or stack.is_deleting
        or stack.wants_cancel
        or names.STACK_FINALIZER not in stack.finalizers
    ):
        return now
    match next_step(stack, desired_or_error(stack), revisions.stored(stack), now):
        case steps.Invalid(problem):
            return None if stack.condition("Stalled") == Condition("Stalled", True, runs.SPEC_INVALID, problem) else now
        case steps.Suspended():
            return None if stack.holds("Suspended") else now
        case steps.AwaitApproval(desired, saved) if stack.held_plan and changes.has_recorded(stack, desired):
            return schedule.expiry(saved, desired)
        case steps.Idle(desired, next_run, reclaim_at) if stack.holds("Ready") and _has_recorded(stack, desired):
            return schedule.soonest(next_run.at if next_run else None, None if stack.holds(RECLAIMED) else reclaim_at)
        case _:
            return now


def _has_recorded(stack: StackView, desired: Desired) -> bool:
    is_labelled = stack.source_key == desired.source_key and desired.upstream.items() <= stack.edges.items()
    return is_labelled and changes.has_recorded(stack, desired) and not publish.is_overdue(stack)


def _reclaim_due(workspace: WorkspaceView, now: float) -> float | None:
    """A slow invocation can bring a reclaimed workspace back, which the Stack's own status would not show."""
    return now if workspace.labels.get(names.RECLAIMABLE) else None


def _preview(name: str, child: View | None) -> str | None:
    return name if name.startswith(PREVIEW_PREFIX) else None


def _of_preview(condition: str) -> Callable[[View], object]:
    return lambda child: (child.owner(STACK_PLAN) and child.holds(condition)) or None


def _published(kind: Kind) -> Watch[PublishedView]:
    return Watch(kind, PublishedView, lambda source: source.content, lambda name, _: published_key(kind.name, name))


STACKS: list[Watch[Any]] = [
    Watch(
        STACK,
        StackView,
        _requests,
        due=_stack_due,
        waiting_since=_waiting_since,
        counted=("Stalled", DRIFTED, AWAITING_APPROVAL),
    ),
    Watch(STACK, StackView, lambda stack: stack.annotations.get(names.REVISION), background=True),
    Watch(WORKSPACE, WorkspaceView, _availability, due=_reclaim_due, waiting_since=_last_news),
    Watch(
        UPDATE,
        UpdateView,
        _surprises,
        owner=lambda name, _: stack_of_update(name),
        due=_unrecorded_due,
        waiting_since=_last_news,
    ),
    Watch(NAMESPACE, View, owner=lambda name, _: None, for_cache=True),
    Watch(CONFIG_MAP, View, owner=lambda name, _: None, name=names.SLOT_TABLE, for_cache=True),
]
PLANS: list[Watch[Any]] = [
    Watch(STACK_PLAN, PlanView, lambda found: found.spec or None, due=plans.due),
    Watch(WORKSPACE, WorkspaceView, _of_preview("Stalled"), owner=_preview),
    Watch(UPDATE, UpdateView, _of_preview("Complete"), owner=_preview),
]
RETENTION = [Watch(UPDATE, UpdateView, _progress, due=retention.due, waiting_since=_last_news)]
POLLS: list[Watch[Any]] = [
    Watch(
        STACK, StackView, owner=lambda _, stack: stack.source_key if stack else None, due=poll.due, names_members=True
    ),
    *map(_published, (PROGRAM, *FLUX_SOURCES)),
]
SLOTS = [Watch(STACK, StackView, owner=lambda _, stack: table.RESYNC if stack else None, due=table.due)]
INPUTS = [Watch(STACK, StackView, owner=lambda _, stack: stack.namespace if stack else None, due=inputs_poll.due)]
