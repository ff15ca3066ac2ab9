"""What a Stack remembers beyond the fields of its status. Each record is a condition, which no CRD prunes."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, get_args

from ebbtide.common.codec import Json
from ebbtide.kube.conditions import MAX_RECORD, Condition
from ebbtide.kube.objects import digest
from ebbtide.resources.stack.update_names import plan_id
from ebbtide.resources.update.records import Counts

PLANNED = "Planned"
HISTORY = "History"
INPUTS = "Inputs"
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
    #: The `digest` of the Stack's inputs.
    inputs: str = ""

    @property
    def id(self) -> str:
        return plan_id(self.update)

    def is_held_under(self, mode: Mode) -> bool:
        mode = strictest(mode, self.floor)
        held = self.counts != Counts() if mode == "always" else mode == "destructive" and self.counts.is_destructive
        return held and self.approved_by is None

    def condition(self) -> Condition:
        return Condition(PLANNED, True, "Saved", PLAN_FORM.encode(self), MAX_RECORD)


class Input(NamedTuple):
    """A Secret or a ConfigMap. The digests are of the values that the Stack uses, under a secret key."""

    resource_version: str
    now: str
    at_last_run: str


@dataclass(frozen=True)
class InputDigests:
    """How a Stack tells that a value has changed."""

    #: The spec that named these, and an id for the key of the digests.
    generation: int = 0
    key: str = ""
    #: By kind and name. The annotations that name files count as one more.
    inputs: dict[str, Input] = field(default_factory=dict)

    @property
    def changed(self) -> list[str]:
        return sorted(name for name, each in self.inputs.items() if each.now != each.at_last_run)

    @property
    def digest(self) -> str:
        present = {name: each.now for name, each in self.inputs.items() if each.now}
        return digest(present) if present else ""

    def after_run(self) -> "InputDigests":
        return replace(self, inputs={name: each._replace(at_last_run=each.now) for name, each in self.inputs.items()})

    def conditions(self) -> list[Condition]:
        return [Condition(INPUTS, True, "Recorded", INPUTS_FORM.encode(self), MAX_RECORD)] if self.inputs else []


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
INPUTS_FORM = Json(InputDigests, format=1)
