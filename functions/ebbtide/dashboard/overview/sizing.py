"""Usage against recommendation, for VPAs and for Stacks."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ebbtide.dashboard import plots
from ebbtide.dashboard.overview.stacks import StackRow
from ebbtide.dashboard.plots import Plot
from ebbtide.dashboard.query import Page, Query
from ebbtide.dashboard.reader import Reader
from ebbtide.dashboard.reading import Reading
from ebbtide.recommender.amounts import Amounts
from ebbtide.resources.kinds import STACK
from ebbtide.resources.sizing.view import CheckpointView, VpaView

_PAGE_SIZE = 4


class VpaRow(NamedTuple):
    namespace: str
    name: str
    #: By container.
    targets: dict[str, Amounts]


class Plotted(NamedTuple):
    row: VpaRow | StackRow
    kind: str
    #: By container. That of a Stack has no name.
    plots: Reading[dict[str, list[Plot]]]


class Sizing(NamedTuple):
    page: Page[VpaRow | StackRow]
    shown: list[Plotted]


class SizingPanel:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._vpas = reader.cache(VpaView, self._row)

    def read(self, query: Query, stacks: Sequence[StackRow]) -> Reading[Sizing]:
        """Histories are large, so only those on the page are read."""
        vpas = self._reader.if_off("sizing") or self._vpas.read(query.deadline)
        rows: list[VpaRow | StackRow] = [*(vpas.value or ()), *stacks]
        page = query.page("sizing", query.matching(rows), _PAGE_SIZE)
        return Reading(Sizing(page, [self._plotted(row, query) for row in page.rows]), vpas.problem)

    def _row(self, vpa: VpaView) -> VpaRow | None:
        if not self._reader.settings.serves_vpa(vpa):
            return None
        return VpaRow(vpa.namespace, vpa.name, vpa.recommended_requests)

    def _plotted(self, row: VpaRow | StackRow, query: Query) -> Plotted:
        if isinstance(row, StackRow):
            found = plots.read_of_stack(self._reader, STACK.ref(row.namespace, row.name), query)
            return Plotted(row, "Stack", found.map(lambda each: {"": each}))
        key, fetch = ("vpa", row.namespace, row.name), partial(self._fetch_plots, row)
        return Plotted(row, "VPA", self._reader.lookups.read(key, fetch, plots.MAX_AGE, query.deadline))

    def _fetch_plots(self, vpa: VpaRow) -> dict[str, list[Plot]]:
        checkpoint = self._reader.kube.read(CheckpointView, vpa.namespace, vpa.name)
        histories = checkpoint.histories(self._reader.settings) if checkpoint else {}
        return {
            container: plots.of_history(histories[container], target)
            for container, target in vpa.targets.items()
            if container in histories
        }
