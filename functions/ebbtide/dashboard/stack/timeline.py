"""A Stack's runs, and what else has happened to it."""

from functools import partial
from typing import NamedTuple, Self

from ebbtide.dashboard.query import Query
from ebbtide.dashboard.reader import Reader
from ebbtide.dashboard.reading import Reading
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import Ref
from ebbtide.resources import names
from ebbtide.resources.stack.records import PastRun
from ebbtide.resources.stack.update_names import is_drift_check
from ebbtide.resources.stack.view import RECLAIMED, StackView
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView

MOST_RUNS = 30
_MAX_AGE = 1
_STATES = {
    runs.SUCCEEDED: "Succeeded",
    runs.DROPPED: "Dropped",
    runs.CANCELLED: "Cancelled",
    runs.PLAN_REJECTED: "Rejected",
}


class Entry(NamedTuple):
    at: float
    title: str
    state: str = ""
    message: str = ""
    #: The Update, if this is a run that still has one.
    run: str = ""
    seconds: float | None = None


class Milestones(NamedTuple):
    """What the Stack itself records of its past."""

    created: Entry
    #: By the name of their Update, which may have expired.
    runs: dict[str, Entry]
    after_runs: list[Entry]

    @classmethod
    def of(cls, stack: StackView) -> Self:
        recorded, after_runs = {run.update or str(run.ended_at): _past(run) for run in stack.history.runs}, []
        if (last := stack.last_update) and stack.last_ended_at and not recorded:
            recorded[last.name] = Entry(stack.last_ended_at, last.type or "run", last.state.title(), last.message)
        workspace = stack.condition(RECLAIMED)
        if workspace and workspace.reason == "Reclaimed" and (reclaimed_at := stack.changed_at(RECLAIMED)):
            after_runs.append(Entry(reclaimed_at, "Workspace reclaimed"))
        if stack.deleted_at:
            after_runs.append(Entry(stack.deleted_at, "Deletion requested"))
        return cls(Entry(stack.created_at, "Stack created"), recorded, after_runs)


def read(reader: Reader, stack: Ref, milestones: Milestones, query: Query) -> Reading[list[Entry]]:
    found = reader.lookups.read(("runs", stack), partial(_fetch_runs, reader.kube, stack), _MAX_AGE, query.deadline)
    return Reading(merged(milestones, found.value or []), found.problem)


def merged(milestones: Milestones, updates: list[Entry]) -> list[Entry]:
    """Both the Updates and the result have the newest first."""
    existing = {each.run for each in updates}
    expired = [entry for name, entry in reversed(milestones.runs.items()) if name not in existing]
    return _newest_first([milestones.created, *expired, *reversed(updates), *milestones.after_runs])


def _fetch_runs(kube: Kube, stack: Ref) -> list[Entry]:
    updates = kube.read_all(UpdateView, stack.namespace, labels=f"{names.STACK_LABEL}={stack.name}", cached=True)
    return _newest_first(list(map(_entry, updates)))[:MOST_RUNS]


def _past(run: PastRun) -> Entry:
    decided = f"{'Rejected' if run.result == runs.PLAN_REJECTED else 'Approved'} by {run.by}." if run.by else ""
    return Entry(run.ended_at, run.type, _STATES.get(run.result, "Failed"), decided, seconds=run.seconds)


def _entry(update: UpdateView) -> Entry:
    started, ended = update.started_at, update.ended_at
    return Entry(
        at=ended or started or update.created_at,
        title="drift check" if is_drift_check(update.name) else "plan" if update.is_plan else update.type or "run",
        state=_state(update),
        message=f"Approved by {update.approved_by}. {update.message}" if update.approved_by else update.message,
        run=update.name,
        seconds=ended - started if started and ended else None,
    )


def _state(update: UpdateView) -> str:
    if update.is_complete:
        return _STATES.get(update.outcome, "Failed")
    return "Running" if update.is_running else "Pending"


def _newest_first(entries: list[Entry]) -> list[Entry]:
    """Within one second, the later in the list is the newer."""
    return sorted(entries, key=lambda each: each.at)[::-1]
