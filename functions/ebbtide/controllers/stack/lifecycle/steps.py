"""A Stack's life cycle. `decide` carries the next step out, the resync times it, and `explain` tells it."""

from dataclasses import dataclass

from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack.desired import Desired
from ebbtide.controllers.stack.lifecycle import schedule
from ebbtide.controllers.stack.lifecycle.schedule import DueRun
from ebbtide.controllers.stack.sources.revisions import Revision, Unavailable
from ebbtide.resources.stack.records import SavedPlan
from ebbtide.resources.stack.schema import CurrentUpdate
from ebbtide.resources.stack.update_names import Purpose
from ebbtide.resources.stack.view import StackView


@dataclass(frozen=True)
class AwaitRun:
    """The status names an Update that has not ended."""

    current: CurrentUpdate


@dataclass(frozen=True)
class Release:
    """The Stack is deleted and owes no destroy. It goes once its workspace is idle."""

    destroyed: bool


@dataclass(frozen=True)
class Invalid:
    problem: str


@dataclass(frozen=True)
class Suspended:
    pass


@dataclass(frozen=True)
class AwaitSource:
    problem: str


@dataclass(frozen=True)
class Run:
    """A sync, a check for drift or the destroy is due. Under an approval mode, it is a plan and then its apply."""

    desired: Desired
    revision: str
    due: DueRun
    #: The plan that it applies.
    plan: SavedPlan | None = None

    @property
    def purpose(self) -> Purpose:
        if self.due.drift_check:
            return "drift"
        return "plan" if self.desired.plans_first and self.plan is None else ""


@dataclass(frozen=True)
class AwaitApproval:
    desired: Desired
    plan: SavedPlan


@dataclass(frozen=True)
class Failed:
    desired: Desired
    #: None once it takes a person.
    retry: DueRun | None


@dataclass(frozen=True)
class Idle:
    """The last run succeeded, and nothing has changed since."""

    desired: Desired
    next_run: DueRun | None
    #: None keeps the workspace.
    reclaim_at: float | None


#: The steps of a Stack that is free to run.
Attempting = AwaitSource | Run | AwaitApproval | Failed | Idle
Step = AwaitRun | Release | Invalid | Suspended | Attempting


def next_step(stack: StackView, desired: Desired | BadInput, revision: Revision | None, now: float) -> Step:
    """A `revision` of None is taken as unchanged."""
    if current := stack.current_update:
        return AwaitRun(current)
    if stack.is_deleting and not owes_destroy(stack):
        return Release(destroyed=stack.destroys_on_finalize)
    if isinstance(desired, BadInput):
        return Invalid(str(desired))
    if desired.suspended:
        return Suspended()
    if isinstance(revision, Unavailable):
        return AwaitSource(revision.problem)
    if (plan := stack.saved_plan) and schedule.is_current(plan, stack, desired, revision, now):
        is_held = plan.is_held_under(desired.approval)
        return AwaitApproval(desired, plan) if is_held else Run(desired, plan.commit, DueRun(0, plan.cause), plan)
    due = schedule.next_run(stack, desired, revision)
    if due and due.at <= now:
        return Run(desired, revision or "", due)
    if not stack.has_succeeded:
        return Failed(desired, due)
    return Idle(desired, due, schedule.reclaim_time(stack, desired))


def owes_destroy(stack: StackView) -> bool:
    last = stack.last_update
    # A deletion raises the generation. A destroy from before it, through `updateTemplate`, may have had targets.
    done = last and stack.has_succeeded and (last.type, last.generation) == ("destroy", stack.generation)
    return stack.destroys_on_finalize and not done
