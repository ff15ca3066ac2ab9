"""Which Update has the workspace. The assignment is written on the Workspace, so only one can win."""

from ebbtide.controllers.workspace.observed import Observed
from ebbtide.controllers.workspace.pod import health
from ebbtide.resources import names
from ebbtide.resources.update import runs
from ebbtide.resources.update.schema import problem_with
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import ASSIGNMENT_FORM, Assignment, WorkspaceView
from ebbtide.runtime import plan
from ebbtide.runtime.plan import Write


def next_run(observed: Observed, workspace: WorkspaceView) -> UpdateView | None:
    """The oldest pending Update that may start."""
    if observed.running:
        return None
    return next((update for update in observed.pending if _may_start(observed, workspace, update)), None)


def _may_start(observed: Observed, workspace: WorkspaceView, update: UpdateView) -> bool:
    is_wanted = not update.belongs_to_stack or update.name == observed.wanted_by_stack
    is_for_here = update.workspace_name == workspace.name and update.fits(workspace)
    return is_wanted and is_for_here and not update.is_deleting and not problem_with(update.raw)


def assign(observed: Observed, workspace: WorkspaceView, run: UpdateView | None) -> list[Write]:
    """With None, frees the workspace. The finalizer keeps a deleted Workspace's pod until the run ends."""
    pod_uid = observed.pod_uid
    annotations = {
        names.ASSIGNMENT: ASSIGNMENT_FORM.encode(Assignment(run.name, pod_uid)) if run and pod_uid else None,
        # In the same write, as until then it is the assigned Update that tells.
        names.STATE_ON_POD: pod_uid if observed.pod_holds_state else None,
    }
    is_recorded = all(workspace.annotations.get(key) == value for key, value in annotations.items())
    if is_recorded and (run or names.RUN_FINALIZER not in workspace.finalizers):
        return []
    others = [finalizer for finalizer in workspace.finalizers if finalizer != names.RUN_FINALIZER]
    finalizers = [*others, names.RUN_FINALIZER] if run else others
    return [plan.patch_metadata(workspace, annotations=annotations, finalizers=finalizers)]


def end_runs(observed: Observed) -> list[Write]:
    """Completes the Updates that no agent will: those whose agent is dead, and an assigned one that is not to start."""
    writes = []
    for update in observed.running:
        if death := health.death_of_agent(update, observed.pod):
            writes += plan.set_status(update, update.status_complete(death.reason, death.message, observed.now))
    if (run := observed.current_run) and run.is_pending and (why := _why_cancel(observed)):
        writes += plan.set_status(run, run.status_complete(runs.DROPPED, why, observed.now))
    return writes


def _why_cancel(observed: Observed) -> str | None:
    problem = health.problem_of(observed.pod) if observed.pod else None
    if (observed.workspace and observed.workspace.is_deleting) or (problem and problem.stalled):
        return "The workspace was deleted, or its pod broke, before the run began."
    return None
