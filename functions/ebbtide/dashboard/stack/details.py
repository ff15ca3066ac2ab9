"""What `ebbtide explain` says of a Stack, without its outputs."""

import time
from typing import NamedTuple

from ebbtide.controllers.stack import report
from ebbtide.controllers.stack.report import Upcoming
from ebbtide.dashboard import plots
from ebbtide.dashboard.query import Query
from ebbtide.dashboard.reader import Reader
from ebbtide.dashboard.reading import Reading
from ebbtide.dashboard.stack.timeline import Milestones
from ebbtide.dashboard.states import stack_state
from ebbtide.kube.kinds import Ref
from ebbtide.resources.stack.view import StackView

_MAX_AGE = 1
#: The title of each, and its key in the JSON of `ebbtide explain`.
_FIELDS = {
    "Reason": "reason",
    "Message": "message",
    "Workspace": "workspace",
    "Commit": "commit",
    "Drift": "drift",
    "Sizing": "sizing",
    "State": "stateStorage",
}


class Details(NamedTuple):
    """All that is kept of the Stack, which may be large."""

    state: str
    #: By title.
    fields: dict[str, str]
    upcoming: list[Upcoming]
    latest_run: str
    #: The Update whose plan waits for approval.
    held_plan: str | None
    milestones: Milestones
    is_sized: bool


def read(reader: Reader, ref: Ref, query: Query) -> Reading[Details]:
    return reader.lookups.read(("details", ref), lambda: _details(reader.stack(ref)), _MAX_AGE, query.deadline)


def _details(stack: StackView) -> Details:
    explained = report.explain(stack, now := time.time())
    return Details(
        state=stack_state(report.summary(stack)),
        fields={title: explained[key] for title, key in _FIELDS.items() if explained[key]},
        upcoming=report.upcoming(stack, now),
        latest_run=stack.latest_run,
        held_plan=stack.held_plan.update if stack.held_plan else None,
        milestones=Milestones.of(stack),
        is_sized=plots.is_sized(stack),
    )
