"""Each CleanupPolicy, with its pass in progress or its last."""

from typing import NamedTuple

from ebbtide.common.errors import BadInput
from ebbtide.common.times import parse_time
from ebbtide.controllers.cleanup.report import due_time
from ebbtide.dashboard.formats import shortened
from ebbtide.dashboard.query import Page, Query
from ebbtide.dashboard.reader import Reader
from ebbtide.dashboard.reading import Reading
from ebbtide.resources.cleanup.records import CurrentPass, LastPass, Totals
from ebbtide.resources.cleanup.schema import CleanupSpec
from ebbtide.resources.cleanup.view import CleanupPolicyView

_PAGE_SIZE = 4


class PolicyRow(NamedTuple):
    name: str
    state: str
    problem: str
    last: LastPass | None
    finished: float | None
    totals: Totals
    spec: CleanupSpec | None = None
    current: CurrentPass | None = None
    due: float | None = None


class CleanupPanel:
    def __init__(self, reader: Reader) -> None:
        self._cache = reader.cache(CleanupPolicyView, _row)

    def read(self, query: Query) -> Reading[Page[PolicyRow]]:
        return self._cache.read(query.deadline).map(lambda rows: query.page("cleanup", rows, _PAGE_SIZE))


def _row(policy: CleanupPolicyView) -> PolicyRow:
    last, (state, problem) = policy.last_pass, policy.state
    finished = parse_time(last.finished_at) if last and last.finished_at else None
    row = PolicyRow(policy.name, state, shortened(problem), last, finished, policy.totals)
    try:
        spec = policy.read_spec()
    except BadInput:
        return row
    due = due_time(policy, finished) if finished and policy.is_observed else None
    return row._replace(spec=spec, current=policy.current_pass, due=due)
