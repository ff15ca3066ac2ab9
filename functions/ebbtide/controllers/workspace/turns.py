"""Which Update has the workspace. The assignment is written on the Workspace, so only one can win."""

from ebbtide.controllers.workspace import health
from ebbtide.controllers.workspace.observe import Seen
from ebbtide.kube import conditions
from ebbtide.kube.objects import Obj, annotation, dig, finalizers, is_deleting
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import UPDATE, WORKSPACE
from ebbtide.resources.update import runs
from ebbtide.resources.update.schema import problem_with
from ebbtide.runtime import plan
from ebbtide.runtime.plan import Write


def holder(seen: Seen) -> Obj | None:
    """The assigned Update, for as long as its pod might run it. To let go sooner would race with the claim."""
    update = _assigned(seen)
    return update if update and _live_assignment(seen) and not runs.is_complete(update) else None


def deleted_run(seen: Seen) -> str | None:
    """The assigned Update, if it was deleted while its agent is still at work on it."""
    assignment = _live_assignment(seen)
    return assignment.update if assignment and runs.is_under_way(seen.record, assignment.update) else None


def next_in_line(seen: Seen) -> Obj | None:
    if any(map(runs.is_running, seen.updates)):
        return None
    for update in filter(runs.is_waiting, seen.updates):
        wanted = not runs.belongs_to_stack(update) or update["metadata"]["name"] == seen.wanted_by_stack
        here = dig(update, "spec", "workspaceName") == dig(seen.workspace, "metadata", "name")
        if (
            wanted
            and here
            and runs.fits(update, seen.workspace)
            and not is_deleting(update)
            and not problem_with(update)
        ):
            return update
    return None


def endings(seen: Seen) -> list[Write]:
    """Fails the runs whose agent is dead, and cancels an assigned one that can no longer start."""
    writes = []
    for update in filter(runs.is_running, seen.updates):
        if cause := health.cause_of_death(update, seen.pod):
            ended = runs.finished(update, health.reason_of_death(update, seen.pod), cause, seen.now)
            writes += plan.set_status(View(update, UPDATE), ended)
    held, problem = holder(seen), health.problem_of(seen.pod) if seen.pod else None
    if held and runs.is_waiting(held) and (is_deleting(seen.workspace) or (problem and problem.stalled)):
        why = "The workspace was deleted, or its pod broke, before the run began."
        writes += plan.set_status(View(held, UPDATE), runs.finished(held, runs.CANCELED, why, seen.now))
    return writes


def tell_waiting(seen: Seen, reason: str, message: str) -> list[Write]:
    return [
        write
        for update in filter(runs.is_waiting, seen.updates)
        for write in plan.set_status(View(update, UPDATE), runs.waiting(update, reason, message, seen.now))
    ]


def holds_state(seen: Seen) -> bool:
    """Whether a run has left the only copy of some state on the disk of the present pod."""
    update, assignment = _assigned(seen), runs.Assignment.of(seen.workspace)
    marked = annotation(seen.workspace, names.STATE_ON_POD)
    if assignment and (left := conditions.find(update, runs.STATE_ON_POD)):
        marked = assignment.pod_uid if left.status else None
    return marked is not None and marked == dig(seen.pod, "metadata", "uid")


def record(seen: Seen, workspace: Obj, run: Obj | None) -> list[Write]:
    """Notes who has the workspace. The finalizer keeps a deleted Workspace's pod until that run ends."""
    pod_uid = dig(seen.pod, "metadata", "uid")
    notes = {
        names.ASSIGNMENT: str(runs.Assignment(run["metadata"]["name"], pod_uid)) if run else None,
        names.STATE_ON_POD: pod_uid if holds_state(seen) else None,
    }
    guarded = names.RUN_FINALIZER in finalizers(workspace)
    if all(annotation(workspace, key) == value for key, value in notes.items()) and (run or not guarded):
        return []
    others = [finalizer for finalizer in finalizers(workspace) if finalizer != names.RUN_FINALIZER]
    held = [*others, names.RUN_FINALIZER] if run else others
    return [plan.patch_metadata(View(workspace, WORKSPACE), annotations=notes, finalizers=held)]


def _assigned(seen: Seen) -> Obj | None:
    assignment = runs.Assignment.of(seen.workspace)
    return next((u for u in seen.updates if assignment and u["metadata"]["name"] == assignment.update), None)


def _live_assignment(seen: Seen) -> runs.Assignment | None:
    assignment = runs.Assignment.of(seen.workspace)
    return assignment if assignment and assignment.pod_uid == dig(seen.pod, "metadata", "uid") else None
