"""Each CleanupPolicy, with its pass in progress or its last."""

from dataclasses import dataclass
from typing import NamedTuple

from ebbtide.common.errors import BadInput
from ebbtide.common.times import parse_duration, parse_time
from ebbtide.controllers.cleanup.schedule import current_sweep
from ebbtide.dashboard.formats import shortened
from ebbtide.dashboard.query import Page, Query
from ebbtide.dashboard.reader import Reader
from ebbtide.dashboard.reading import Reading
from ebbtide.kube.kinds import Kind
from ebbtide.kube.view import View
from ebbtide.resources.cleanup.schema import CleanupSpec, CurrentSweep, LastSweep
from ebbtide.resources.kinds import CLEANUP_POLICY

_PAGE_SIZE = 4


@dataclass(frozen=True)
class CleanupPolicyView(View):
    kind: Kind = CLEANUP_POLICY


class PolicyRow(NamedTuple):
    name: str
    state: str
    problem: str
    spec: CleanupSpec | None
    current: CurrentSweep | None
    last: LastSweep | None
    finished: float | None
    due: float | None


class CleanupPanel:
    def __init__(self, reader: Reader) -> None:
        self._cache = reader.cache(CleanupPolicyView, _row)

    def read(self, query: Query) -> Reading[Page[PolicyRow]]:
        return self._cache.read(query.deadline).map(lambda rows: query.page("sweeps", rows, _PAGE_SIZE))


def _row(policy: CleanupPolicyView) -> PolicyRow:
    last = LastSweep.model_validate(stored) if (stored := policy.status.get("lastSweep")) else None
    finished = parse_time(last.finished_at) if last and last.finished_at else None
    try:
        spec = CleanupSpec.of(policy.raw)
    except BadInput as error:
        return PolicyRow(policy.name, "Stalled", shortened(str(error)), None, None, last, finished, None)
    current, problem = current_sweep(policy.raw), ""
    state = "Sweeping" if current else "Ready" if last and policy.is_observed else "Pending"
    if policy.is_observed and (stalled := policy.condition("Stalled")) and stalled.status:
        state, problem = "Stalled", shortened(last.problems[0] if last and last.problems else stalled.message)
    due = finished + parse_duration(spec.interval) if finished and policy.is_observed else None
    return PolicyRow(policy.name, state, problem, spec, current, last, finished, due)
