"""Advice for a workload's containers, with the history that it rests on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ebbtide.common.quantities import format_bytes
from ebbtide.common.times import format_duration
from ebbtide.kube.objects import Obj, compact
from ebbtide.recommender.amounts import MEMORY, Amounts, to_quantity
from ebbtide.recommender.tuning import DAY
from ebbtide.resources.sizing.view import VpaView
from ebbtide.resources.sizing.workloads import WorkloadView

#: The peak of each stretch of time, or None where there is no sample.
Plot = Sequence[int | None]
_FEWEST_SAMPLES = 24


class Basis(NamedTuple):
    seconds: float
    samples: int

    @property
    def is_enough(self) -> bool:
        """Most loads have a daily cycle. A day's samples span a little less than a day."""
        return self.seconds >= 0.95 * DAY and self.samples >= _FEWEST_SAMPLES

    def __str__(self) -> str:
        return f"{self.samples:,} sample{'s' * (self.samples != 1)} over {format_duration(self.seconds)}"


@dataclass
class Container:
    name: str
    target: Amounts
    #: One for each of its pods.
    requests: list[Amounts] = field(default_factory=list)
    plots: dict[str, Plot] = field(default_factory=dict)
    #: By resource. It is unknown for a VPA that another recommender serves.
    basis: dict[str, Basis] = field(default_factory=dict)
    memory_peak: int = 0

    @property
    def least_basis(self) -> Basis | None:
        return min(self.basis.values(), key=lambda each: (each.is_enough, each), default=None)

    @property
    def history(self) -> str:
        peak = f", and memory peaked at {format_bytes(self.memory_peak)}" if self.memory_peak else ""
        return f"{self.name} has {self.least_basis or 'a history of unknown length'}{peak}"

    def history_json(self) -> Obj:
        spans = {name: {"seconds": round(of.seconds), "samples": of.samples} for name, of in self.basis.items()}
        peak = compact(memoryPeak=(self.memory_peak and to_quantity(MEMORY, self.memory_peak)) or None)
        return spans | peak | ({"isEnough": basis.is_enough} if (basis := self.least_basis) else {})

    def warnings(self, requests: Amounts) -> Iterator[str]:
        if (basis := self.least_basis) and not basis.is_enough:
            yield f"{self.name} has too little history to rely on: {basis}, and it takes a day"
        if requests.get(MEMORY, self.memory_peak) < self.memory_peak:
            advised, peak = format_bytes(requests[MEMORY]), format_bytes(self.memory_peak)
            yield f"{self.name} has used {peak} of memory, so with only {advised} it would have been killed"


@dataclass
class Workload:
    recommendation: Obj
    containers: list[Container]
    namespace: str = ""
    name: str = ""
    vpa: VpaView | None = None
    #: What a patch is for.
    target: WorkloadView | None = None
    #: What is not known of that.
    cautions: Sequence[str] = ()
    #: Why nothing is recommended.
    problem: str = ""

    @property
    def title(self) -> str:
        return "/".join(filter(None, (self.namespace, self.name)))

    def about(self, text: str) -> str:
        return f"{self.title}: {text}" if self.title else text
