"""What a Stack remembers beyond the fields of its status. Each record is a condition, which no CRD prunes."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from ebbtide.common.codec import Json
from ebbtide.kube.conditions import MAX_RECORD, Condition
from ebbtide.resources.stack.update_names import plan_id
from ebbtide.resources.update.records import Counts

PLANNED = "Planned"
HISTORY = "History"
MAX_HISTORY = 20
#: From the most lenient to the strictest.
Mode = Literal["never", "destructive", "always"]
MODES: tuple[Mode, ...] = get_args(Mode)


def strictest(*modes: Mode) -> Mode:
    return max(modes, key=MODES.index)


@dataclass(frozen=True)
class SavedPlan:
    """A plan that has been made, and is yet to be applied."""

    #: The Update that made it.
    update: str
    type: str
    cause: str
    commit: str
    generation: int
    #: A digest of the reconcile request, which may be long.
    request: str
    made_at: float
    counts: Counts
    #: That of the namespace, when it was made.
    floor: Mode
    approved_by: str | None = None

    @property
    def id(self) -> str:
        return plan_id(self.update)

    def is_held_under(self, mode: Mode) -> bool:
        mode = strictest(mode, self.floor)
        held = self.counts != Counts() if mode == "always" else mode == "destructive" and self.counts.is_destructive
        return held and self.approved_by is None

    def condition(self) -> Condition:
        return Condition(PLANNED, True, "Saved", PLAN_FORM.encode(self), MAX_RECORD)


class PastRun(NamedTuple):
    """A tuple, as every reader of the Stack pays for each byte."""

    update: str
    type: str
    commit: str
    cause: str
    #: The reason with which it ended.
    result: str
    ended_at: int
    seconds: int | None = None
    #: To create, update, replace and delete.
    counts: list[int] | None = None
    plan: str = ""
    #: Who approved or rejected that plan.
    by: str = ""


@dataclass(frozen=True)
class History:
    #: The newest first.
    runs: list[PastRun]

    def after(self, run: PastRun) -> Condition:
        brief = run._replace(commit=run.commit[:100], cause=run.cause[:100], by=run.by[:253])
        text = HISTORY_FORM.encode(History([brief, *self.runs][:MAX_HISTORY]))
        return Condition(HISTORY, True, "Recorded", text, MAX_RECORD)


PLAN_FORM = Json(SavedPlan, format=1)
HISTORY_FORM = Json(History, format=1)
