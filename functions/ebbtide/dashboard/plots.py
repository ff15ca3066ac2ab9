"""Usage against recommendation, as the shapes of a small plot."""

from typing import NamedTuple

from ebbtide.common.documents import parse_json
from ebbtide.controllers.stack.report import advised
from ebbtide.dashboard.query import Query
from ebbtide.dashboard.reader import Reader
from ebbtide.dashboard.reading import Reading
from ebbtide.kube.kinds import Ref
from ebbtide.recommender.amounts import MOST, RESOURCES, Amounts
from ebbtide.recommender.history import HOURS_SHOWN, History
from ebbtide.recommender.tuning import Tuning
from ebbtide.resources import names
from ebbtide.resources.stack.view import SIZED, StackView

#: Seconds for which a plot is shown before its history is read again.
MAX_AGE = 15
_HEADROOM, _FEWEST_PLACES = 1.15, 8
_LAST_HOUR = 10**7


class Bar(NamedTuple):
    at: float
    amount: int


class Plot(NamedTuple):
    resource: str
    bars: list[Bar]
    target: int | None

    @property
    def places(self) -> int:
        return max(len(self.bars), _FEWEST_PLACES)

    @property
    def peak(self) -> int:
        return max(bar.amount for bar in self.bars)

    def percent(self, amount: int) -> float:
        """Of the plot's height, which starts at zero."""
        return round(100 * amount / (_HEADROOM * max(self.peak, self.target or 0, 1)), 1)


def of_history(history: History, target: Amounts) -> list[Plot]:
    """Hours with no sample are left out, as a Stack may run once a week."""
    plots = []
    for resource in RESOURCES:
        peaks = sorted(history.hourly.get(resource, {}).items())
        # A Stack's history is an annotation, which its owner can edit.
        if bars := [Bar(hour * 3600, peak) for hour, peak in peaks if 0 <= hour < _LAST_HOUR and 0 <= peak <= MOST]:
            plots.append(Plot(resource, bars[-HOURS_SHOWN:], target.get(resource)))
    return plots


def is_sized(stack: StackView) -> bool:
    return stack.holds(SIZED) and names.USAGE in stack.annotations


def read_of_stack(reader: Reader, ref: Ref, query: Query) -> Reading[list[Plot]]:
    def fetch() -> list[Plot]:
        return _of_stack(reader.stack(ref), reader.settings)

    return reader.lookups.read(("plots", ref), fetch, MAX_AGE, query.deadline)


def _of_stack(stack: StackView, tuning: Tuning) -> list[Plot]:
    stored, target = stack.annotations.get(names.USAGE), advised(stack)
    if not stored or target is None:
        return []
    return of_history(History.load(parse_json(stored.encode()), tuning), target)
