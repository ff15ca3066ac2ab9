"""Usage against recommendation, as the shapes of a small plot."""

import re
from typing import NamedTuple

from ebbtide.common.documents import parse_json
from ebbtide.controllers.stack.usage import SIZED
from ebbtide.dashboard.settings import DashboardSettings
from ebbtide.kube import conditions
from ebbtide.kube.objects import Obj, annotation
from ebbtide.recommender.amounts import MOST, RESOURCES, Amounts, from_quantities
from ebbtide.recommender.history import HOURS_SHOWN, History
from ebbtide.resources import names

_HEADROOM, _FEWEST_PLACES = 1.15, 8
_LAST_HOUR = 10**7
_ADVICE = re.compile(r"(cpu|memory)=([0-9]+[A-Za-z]*)")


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


def of_stack(stack: Obj, settings: DashboardSettings) -> list[Plot]:
    stored, sized = annotation(stack, names.USAGE), conditions.find(stack, SIZED)
    if not (stored and sized and sized.status):
        return []
    # The condition has what the function decided, under its own caps. Any uncapped amounts come second.
    target = from_quantities(dict(reversed(_ADVICE.findall(sized.message))))
    return of_history(History.load(parse_json(stored.encode()), settings.tuning), target)
