"""Each CleanupPolicy, with its pass in progress or its last."""

from typing import NamedTuple

from ebbtide.common.errors import BadInput
from ebbtide.common.times import parse_duration, parse_time
from ebbtide.dashboard.formats import shortened
from ebbtide.dashboard.query import Page, Query
from ebbtide.dashboard.reader import Reader
from ebbtide.dashboard.reading import Reading
from ebbtide.resources.cleanup.records import CurrentPass, LastPass
from ebbtide.resources.cleanup.schema import CleanupSpec
from ebbtide.resources.cleanup.view import CleanupPolicyView

_PAGE_SIZE = 4


class PolicyRow(NamedTuple):
    name: str
    state: str
    problem: str
    spec: CleanupSpec | None
    current: CurrentPass | None
    last: LastPass | None
    finished: float | None
    due: float | None


class CleanupPanel:
    def __init__(self, reader: Reader) -> None:
        self._cache = reader.cache(CleanupPolicyView, _row)

    def read(self, query: Query) -> Reading[Page[PolicyRow]]:
        return self._cache.read(query.deadline).map(lambda rows: query.page("cleanup", rows, _PAGE_SIZE))


def _row(policy: CleanupPolicyView) -> PolicyRow:
    last = policy.last_pass
    finished = parse_time(last.finished_at) if last and last.finished_at else None
    try:
        spec = policy.read_spec()
    except BadInput as error:
        return PolicyRow(policy.name, "Stalled", shortened(str(error)), None, None, last, finished, None)
    state, problem = _state(policy)
    due = finished + parse_duration(spec.interval) if finished and policy.is_observed else None
    return PolicyRow(policy.name, state, shortened(problem), spec, policy.current_pass, last, finished, due)


def _state(policy: CleanupPolicyView) -> tuple[str, str]:
    """With the problem, if there is one."""
    last, stalled = policy.last_pass, policy.condition("Stalled")
    if policy.is_observed and stalled and stalled.status:
        return "Stalled", last.problems[0] if last and last.problems else stalled.message
    if policy.current_pass:
        return "Sweeping", ""
    return "Ready" if last and policy.is_observed else "Pending", ""
