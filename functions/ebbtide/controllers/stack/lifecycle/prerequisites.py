"""Stacks that must succeed before another runs."""

from collections import deque

from ebbtide.common.times import parse_duration
from ebbtide.controllers.stack.decision import Decision, Labels, Standing
from ebbtide.controllers.stack.lifecycle import steps
from ebbtide.controllers.stack.observed import Observed, Stacks
from ebbtide.resources import names
from ebbtide.resources.stack.schema import Prerequisite
from ebbtide.resources.stack.update_names import is_drift_check
from ebbtide.resources.stack.view import StackView
from ebbtide.runtime import plan
from ebbtide.runtime.plan import Plan, Write


def obstacle(observed: Observed, step: steps.Run) -> Decision | None:
    """Neither a destroy nor a check for drift waits."""
    stack = observed.stack
    if stack.is_deleting or step.due.drift_check:
        return None
    unmet: dict[str, str] = {}
    reruns: list[Write] = []
    for each in step.desired.spec.prerequisites:
        other = observed.prerequisites.get(each.name)
        if why := _unmet(other, step):
            unmet[each.name] = why
        elif other and not _is_under_way(stack) and (rerun := _rerun_if_old(other, each, observed.now)):
            unmet[each.name] = "succeeded too long ago"
            reruns.append(rerun)
    if not unmet:
        return None
    labels = Labels(waits_for=min(unmet))
    if cycle := _cycle(stack, observed.prerequisites):
        message = f"spec.prerequisites: these Stacks wait for each other: {' -> '.join(cycle)}"
        return Decision(Standing("Stalled", "PrerequisiteCycle", message), labels)
    message = "Waiting for prerequisites: " + "; ".join(f"{name} {why}" for name, why in unmet.items()) + "."
    # A run is asked for only if it would clear the way.
    asked = Plan(reruns if len(reruns) == len(unmet) else [])
    return Decision(Standing("Reconciling", "PrerequisiteNotSatisfied", message), labels, then=asked)


def _unmet(other: StackView | None, step: steps.Run) -> str | None:
    if other is None or other.is_deleting:
        return "does not exist" if other is None else "is being deleted"
    last, current = other.last_update, other.current_update
    if other.held_plan:
        return "waits for approval"
    if last is None or not other.is_unchanged_since(last):
        return "has yet to run"
    if current and not is_drift_check(current.name):
        return "is running"
    if not other.has_succeeded:
        return "failed"
    # One push that changes both must reach them in order.
    same_branch = step.desired.follows_branch and other.source_key == step.desired.source_key
    return "has yet to run this commit" if same_branch and last.last_successful_commit != step.revision else None


def _is_under_way(stack: StackView) -> bool:
    """A success that was recent enough does not go stale while the Stack waits for its slot or its pod."""
    state = stack.condition("Reconciling") or stack.condition("Stalled")
    preparing = state is not None and state.reason in ("StackProcessing", "WaitingForSlot", "WorkspaceFailed")
    return preparing and stack.is_observed


def _rerun_if_old(other: StackView, prerequisite: Prerequisite, now: float) -> Write | None:
    within = prerequisite.requirement and prerequisite.requirement.succeeded_within_duration
    if not within or other.last_update is None or now - other.last_ended_at <= parse_duration(within):
        return None
    return plan.patch_metadata(other, annotations={names.RECONCILE_REQUEST: f"after-{other.last_update.name}"})


def _cycle(stack: StackView, others: Stacks) -> list[str]:
    """The shortest way back to the Stack itself."""
    paths, reached = deque([[stack.name]]), set()
    while paths:
        path = paths.popleft()
        last = stack if len(path) == 1 else others.get(path[-1])
        for name in last.prerequisites if last else ():
            if name == stack.name:
                return [*path, name]
            if name not in reached:
                reached.add(name)
                paths.append([*path, name])
    return []
