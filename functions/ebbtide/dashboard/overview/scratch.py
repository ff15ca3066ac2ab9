"""The storage of each node, the fullest first."""

import time
from functools import partial
from typing import NamedTuple

from ebbtide.controllers.scratch import report
from ebbtide.dashboard.query import Page, Query
from ebbtide.dashboard.reader import Reader
from ebbtide.dashboard.reading import Reading
from ebbtide.kube.objects import Obj

_PAGE_SIZE = 6
_MAX_AGE = 15


class NodeRow(NamedTuple):
    """Sizes are bytes, and None is unknown."""

    name: str
    allocatable: int | None
    claimed: int
    used: int | None
    #: Whether some pods are missing from `used`.
    is_partial: bool
    is_overcommitted: bool
    pressure: list[str]
    problem: str | None
    next_pod: str | None

    @property
    def state(self) -> str:
        if self.pressure:
            return "Pressure"
        if self.is_overcommitted:
            return "Overcommitted"
        return "Unknown" if self.allocatable is None or self.used is None else ""

    @property
    def fullness(self) -> float:
        return max(self.used or 0, self.claimed) / self.allocatable if self.allocatable else 0


class Scratch(NamedTuple):
    page: Page[NodeRow]
    at: float


class _Report(NamedTuple):
    nodes: list[NodeRow]
    at: float
    warnings: list[str]


def read(reader: Reader, query: Query) -> Reading[Scratch]:
    reading = reader.lookups.read("scratch", partial(_fetch, reader), _MAX_AGE, query.deadline)
    if (found := reading.value) is None:
        return Reading(None, reading.problem)
    return Reading(Scratch(query.page("nodes", found.nodes, _PAGE_SIZE), found.at), " ".join(found.warnings))


def _fetch(reader: Reader) -> _Report:
    found = report.gather(reader.context, labels="", top=0)
    nodes = sorted(map(_row, found["nodes"]), key=lambda node: (not node.pressure, -node.fullness))
    return _Report(nodes, time.time(), found["warnings"])


def _row(node: Obj) -> NodeRow:
    """From the JSON of `ebbtide scratch report`."""
    return NodeRow(
        name=node["name"],
        allocatable=node["allocatable"],
        claimed=node["claimed"],
        used=node["used"],
        is_partial=node["podsWithoutStats"] > 0 and node["used"] is not None,
        is_overcommitted=bool(node["overcommitted"]),
        pressure=node["pressure"],
        problem=node["problem"],
        next_pod="{namespace}/{name}".format_map(node["next"]) if node["next"] else None,
    )
