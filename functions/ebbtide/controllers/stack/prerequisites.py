"""Stacks that must succeed before another runs."""

from collections import deque
from collections.abc import Iterator, Mapping

from ebbtide.common.times import parse_duration
from ebbtide.controllers.stack import fold, render, schedule
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.controllers.stack.verdict import Verdict
from ebbtide.controllers.stack.wish import Wish, is_for_present_spec, last_update
from ebbtide.kube import conditions
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import is_name
from ebbtide.kube.objects import Obj, dig, is_deleting, is_observed, label
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.schema import Prerequisite
from ebbtide.runtime import plan
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import Plan, Write

DEPENDENTS = "dependents"
# How far a cycle is looked for.
_MOST_INDIRECT = 100
#: By name, with None for one that does not exist.
Stacks = Mapping[str, Obj | None]


def read(kube: Kube, stack: Obj) -> Stacks:
    """The prerequisites and, behind those that are not Ready, theirs. A cycle that blocks lies among these."""
    found: dict[str, Obj | None] = {}
    unread = deque(_named_by(stack))
    most = len(unread) + _MOST_INDIRECT
    while unread and len(found) < most:
        if (name := unread.popleft()) not in found:
            found[name] = other = kube.get(STACK.ref(stack["metadata"]["namespace"], name))
            unread.extend(() if conditions.holds(other, "Ready") else _named_by(other))
    return found


def obstacle(stack: Obj, wish: Wish, others: Stacks, revision: str, now: float) -> Verdict | None:
    unmet: dict[str, str] = {}
    requests: list[Write] = []
    for each in wish.spec.prerequisites:
        other = others.get(each.name)
        if why := _unmet(other, wish, revision):
            unmet[each.name] = why
        elif other and not _is_under_way(stack) and (request := _request_if_old(other, each, now)):
            unmet[each.name] = "succeeded too long ago"
            requests.append(request)
    if not unmet:
        return None
    if cycle := _cycle(stack, others):
        message = f"spec.prerequisites: these Stacks wait for each other: {' -> '.join(cycle)}"
        return Verdict("Stalled", "PrerequisiteCycle", message, waits_for=min(unmet))
    message = "Waiting for prerequisites: " + "; ".join(f"{name} {why}" for name, why in unmet.items()) + "."
    # A run is asked for only if it would clear the way.
    asked = requests if len(requests) == len(unmet) else []
    return Verdict("Reconciling", "PrerequisiteNotSatisfied", message, waits_for=min(unmet), after=asked)


def wake_dependents(context: Context[StackSettings], key: Key) -> Plan:
    ref = STACK.ref(*key)
    labels = f"{names.WAITS_FOR}={ref.name[: names.MAX_WORKSPACE_NAME]}"
    waiting = context.kube.items(STACK, ref.namespace, labels=labels, metadata_only=True)
    return Plan(markers=[Wake("stack", ref.namespace, stack["metadata"]["name"]) for stack in waiting])


def _unmet(other: Obj | None, wish: Wish, revision: str) -> str | None:
    if other is None or is_deleting(other):
        return "does not exist" if other is None else "is being deleted"
    last, current = last_update(other), fold.current_update(other)
    if last is None or not is_for_present_spec(other, last):
        return "has yet to run"
    if current and not render.is_drift_check(current.name):
        return "is running"
    if last.state != "succeeded":
        return "failed"
    # One push that changes both must reach them in order.
    same_branch = wish.follows_branch and label(other, names.SOURCE) == wish.source_key
    return "has yet to run this commit" if same_branch and last.last_successful_commit != revision else None


def _is_under_way(stack: Obj) -> bool:
    """A success that was recent enough does not go stale while the Stack waits for its slot or its pod."""
    state = conditions.find(stack, "Reconciling") or conditions.find(stack, "Stalled")
    preparing = state is not None and state.reason in ("StackProcessing", "WaitingForSlot", "WorkspaceFailed")
    return preparing and is_observed(stack)


def _request_if_old(other: Obj, prerequisite: Prerequisite, now: float) -> Write | None:
    within = prerequisite.requirement and prerequisite.requirement.succeeded_within_duration
    last = last_update(other)
    if not within or last is None or now - schedule.ended(last) <= parse_duration(within):
        return None
    return plan.patch_metadata(View(other, STACK), annotations={names.RECONCILE_REQUEST: f"after-{last.name}"})


def _cycle(stack: Obj, others: Stacks) -> list[str]:
    """The shortest way back to the Stack itself."""
    start = stack["metadata"]["name"]
    paths, reached = deque([[start]]), set()
    while paths:
        path = paths.popleft()
        for name in _named_by(stack if len(path) == 1 else others.get(path[-1])):
            if name == start:
                return [*path, start]
            if name not in reached:
                reached.add(name)
                paths.append([*path, name])
    return []


def _named_by(stack: Obj | None) -> Iterator[str]:
    return filter(is_name, (each.get("name", "") for each in dig(stack, "spec", "prerequisites") or ()))
