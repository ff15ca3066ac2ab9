"""Stacks that must succeed before another runs: those that it names, and those whose outputs it uses."""

from collections import deque
from collections.abc import Iterator

from ebbtide import takeover
from ebbtide.common.times import parse_duration
from ebbtide.controllers.stack import wakes
from ebbtide.controllers.stack.decision import Decision, Labels, Standing
from ebbtide.controllers.stack.lifecycle import steps
from ebbtide.controllers.stack.observed import Observed, Stacks
from ebbtide.resources import names
from ebbtide.resources.stack.schema import Prerequisite
from ebbtide.resources.stack.update_names import is_drift_check
from ebbtide.resources.stack.view import Edge, StackView
from ebbtide.runtime import plan
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import Plan, Write

WAITING = "PrerequisiteNotSatisfied"
_MOST_NAMED = 10
_BEHIND = "has yet to look at its inputs"


def obstacle(observed: Observed, step: steps.Run) -> Decision | None:
    """Neither a destroy nor a check for drift waits for these."""
    stack, direct = observed.stack, _direct(observed, step)
    if stack.is_deleting or step.due.drift_check:
        return None
    unmet = dict(_unsettled(observed, step, direct))
    reruns: list[Write] = []
    for each in () if _is_under_way(stack) else step.desired.spec.prerequisites:
        other = observed.upstream.get(each.name)
        if each.name not in unmet and other and (rerun := _rerun_if_old(other, each, observed.now)):
            unmet[each.name] = "succeeded too long ago"
            reruns.append(rerun)
    # Through outputs, Stacks that have all succeeded could run each other for ever.
    if (unmet or Edge.OUTPUTS in direct.values()) and (cycle := _cycle(stack.name, direct, observed.upstream)):
        message = f"These Stacks wait for each other, as prerequisites or for outputs: {' -> '.join(cycle)}"
        return Decision(Standing("Stalled", "PrerequisiteCycle", message), Labels(waits_for=cycle[1]))
    if not unmet:
        return None
    named = [f"{name} {why}" for name, why in unmet.items()][:_MOST_NAMED]
    standing = Standing("Reconciling", WAITING, f"Waiting for prerequisites: {'; '.join(named)}.")
    # A run is asked for only if it would clear the way.
    asked = reruns if len(reruns) == len(unmet) else []
    woken = [Wake(wakes.STACK, stack.namespace, name) for name, why in unmet.items() if why == _BEHIND]
    return Decision(standing, Labels(waits_for=next(iter(unmet))), then=Plan(asked, markers=woken))


def _direct(observed: Observed, step: steps.Run) -> dict[str, Edge]:
    """A Secret that only has the name of this Stack's outputs makes no cycle."""
    own, found = observed.stack.name, observed.values.found.items() if observed.values else ()
    is_foreign = any(
        live and source.name == own + names.OUTPUTS_SUFFIX and names.OUTPUTS not in live.annotations
        for source, live in found
    )
    return {name: edge for name, edge in sorted(step.desired.upstream.items()) if name != own or not is_foreign}


def _unsettled(observed: Observed, step: steps.Run, direct: dict[str, Edge]) -> Iterator[tuple[str, str]]:
    """A change passes down through outputs, so all above by that way must be at rest. A commit passes through all."""
    unread = deque((name, True, edge == Edge.OUTPUTS) for name, edge in direct.items())
    seen = set(unread)
    while unread:
        name, must_rest, is_by_outputs = unread.popleft()
        if (other := observed.upstream.get(name)) is None:
            yield from [(name, "does not exist")] * any(each.name == name for each in step.desired.spec.prerequisites)
            continue
        why = _busy(other, observed)
        if (why and must_rest) or _lacks_revision(other, step):
            yield name, _needs_person(other) or why or "has yet to run this commit"
        for above, edge in sorted(other.upstream.items()):
            passes = is_by_outputs and edge == Edge.OUTPUTS
            if (entry := (above, passes, passes)) not in seen:
                seen.add(entry)
                unread.append(entry)


def _busy(other: StackView, observed: Observed) -> str | None:
    last, current = other.last_update, other.current_update
    if other.is_deleting:
        return "is being deleted"
    if other.held_plan:
        return "waits for approval"
    if current and not is_drift_check(current.name):
        return "is running"
    if last is None or not other.is_unchanged_since(last) or other.inputs.changed:
        return "has yet to run"
    if not other.has_succeeded:
        return "failed"
    if other.holds("Reconciling"):
        return "has yet to run"
    return _BEHIND if other.name in observed.behind else None


def _needs_person(other: StackView) -> str | None:
    if other.holds("Suspended"):
        return "is suspended"
    return "is stalled" if other.holds("Stalled") and (other.has_succeeded or not other.last_update) else None


def _lacks_revision(other: StackView, step: steps.Run) -> bool:
    """One push that changes both must reach them in order."""
    if step.desired.source_key is None or other.source_key != step.desired.source_key:
        return False
    return not (
        other.last_update and takeover.is_same_revision(other.last_update.last_successful_commit, step.revision)
    )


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


def _cycle(name: str, direct: dict[str, Edge], others: Stacks) -> list[str]:
    """The shortest way back to the Stack itself."""
    paths, reached = deque([[name]]), set()
    while paths:
        path = paths.popleft()
        for above in direct if len(path) == 1 else last.upstream if (last := others.get(path[-1])) else ():
            if above == name:
                return [*path, name]
            if above not in reached:
                reached.add(above)
                paths.append([*path, above])
    return []
