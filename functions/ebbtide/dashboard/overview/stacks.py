"""Every Stack, and what reclaiming saves."""

import sys
from collections import Counter
from functools import partial
from typing import NamedTuple

from ebbtide.common.errors import BadInput
from ebbtide.common.times import parse_time
from ebbtide.controllers.stack import report
from ebbtide.controllers.stack.report import Branch
from ebbtide.dashboard import plots
from ebbtide.dashboard.formats import shortened
from ebbtide.dashboard.overview import reserved
from ebbtide.dashboard.overview.reserved import Reserved
from ebbtide.dashboard.query import Page, Query
from ebbtide.dashboard.reader import Reader
from ebbtide.dashboard.reading import Reading
from ebbtide.dashboard.settings import DashboardSettings
from ebbtide.dashboard.states import STACK_STATES, stack_state
from ebbtide.kube.objects import dig
from ebbtide.pods import requests, specs
from ebbtide.resources.stack.view import StackView

_PAGE_SIZE = 15
_ORDER_PAGE_SIZE = 30


class StackRow(NamedTuple):
    rank: int
    namespace: str
    name: str
    message: str
    drifted: bool
    last_run: float | None
    workspace: str
    #: What its idle pod would reserve, had it not been reclaimed.
    saved: Reserved | None
    is_sized: bool
    after: tuple[str, ...]

    @property
    def state(self) -> str:
        return STACK_STATES[self.rank]


class Stacks(NamedTuple):
    page: Page[StackRow]
    #: How many of those that match the filter are in each state.
    matching: dict[str, int]
    #: The same, with no filter.
    all: Counter[str]
    reclaimed: int
    saved: Reserved
    sized: list[StackRow]
    #: Those that come before or after another, as a tree.
    ordered: Page[Branch[StackRow]]


class StacksPanel:
    def __init__(self, reader: Reader) -> None:
        self._cache = reader.cache(StackView, partial(to_row, reader.settings))

    def read(self, query: Query) -> Reading[Stacks]:
        return self._cache.read(query.deadline).map(partial(_select, query))


def to_row(settings: DashboardSettings, stack: StackView) -> StackRow:
    summary = report.summary(stack)
    return StackRow(
        rank=STACK_STATES.index(stack_state(summary)),
        namespace=sys.intern(stack.namespace),
        name=stack.name,
        message=shortened(summary.message),
        drifted=summary.drift is not None,
        last_run=parse_time(summary.last_run) if summary.last_run else None,
        workspace=sys.intern(summary.workspace or ""),
        saved=_idle_pod(stack, settings) if summary.workspace == "Reclaimed" else None,
        is_sized=plots.is_sized(stack),
        after=tuple(summary.after),
    )


def _idle_pod(stack: StackView, settings: DashboardSettings) -> Reserved | None:
    template = dig(stack.spec, "workspaceTemplate", "spec") or {}
    try:
        pod = specs.with_template(template, resources=template.get("resources") or {})
        return reserved.by_pod(requests.fill_pod(pod, settings.default_requests))
    except BadInput:  # The Stack says so itself, and must stay in the list.
        return None


def _select(query: Query, rows: list[StackRow]) -> Stacks:
    matching, saved = query.matching(rows), [row.saved for row in rows if row.saved]
    counts = Counter(row.state for row in matching)
    if chosen := query.get("state"):
        matching = [row for row in matching if row.state == chosen]
    return Stacks(
        page=query.page("stacks", matching, _PAGE_SIZE),
        matching={state: counts[state] for state in STACK_STATES},
        all=Counter(row.state for row in rows) if query.get("q") else counts,
        reclaimed=len(saved),
        saved=reserved.total(saved),
        sized=[row for row in rows if row.is_sized],
        ordered=query.page("order", _ordered(query, rows), _ORDER_PAGE_SIZE),
    )


def _ordered(query: Query, rows: list[StackRow]) -> list[Branch[StackRow]]:
    """A filter that matches one Stack of a tree keeps that whole tree."""
    named = {(row.namespace, name) for row in rows for name in row.after}
    trees: list[list[Branch[StackRow]]] = []
    for branch in report.in_tree_order(row for row in rows if row.after or (row.namespace, row.name) in named):
        trees[-1].append(branch) if branch.prefix else trees.append([branch])
    used = {(each.stack.namespace, name) for tree in trees for each in tree for name in each.after}
    linked = (tree for tree in trees if tree[0].after or (tree[0].stack.namespace, tree[0].stack.name) in used)
    return [branch for tree in linked if query.matching([each.stack for each in tree]) for branch in tree]
