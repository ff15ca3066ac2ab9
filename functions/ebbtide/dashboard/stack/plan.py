"""The plan that waits for approval, as `ebbtide plan` shows it."""

from functools import partial
from typing import NamedTuple

from ebbtide.common.errors import EbbtideError
from ebbtide.dashboard.query import Query
from ebbtide.dashboard.reader import Reader
from ebbtide.dashboard.reading import Reading
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import Ref
from ebbtide.resources.plan.document import Change
from ebbtide.resources.plan.view import PlanView
from ebbtide.resources.stack.update_names import plan_id

MOST_CHANGES = 200
#: A plan never changes.
_MAX_AGE = 60


class HeldPlan(NamedTuple):
    id: str
    summary: str
    #: Those that destroy something come first.
    changes: list[Change]
    is_whole: bool


def read(reader: Reader, stack: Ref, update: str, query: Query) -> Reading[HeldPlan]:
    fetch = partial(_fetch, reader.kube, stack.namespace, update)
    return reader.lookups.read(("plan", stack, update), fetch, _MAX_AGE, query.deadline)


def _fetch(kube: Kube, namespace: str, update: str) -> HeldPlan:
    if (found := kube.read(PlanView, namespace, update)) is None or (document := found.document) is None:
        raise EbbtideError("The plan is gone, so a new one is made.")
    changes = sorted([*document.changes, *document.other], key=lambda each: not each.destroys)
    is_whole = not document.abridged and len(changes) <= MOST_CHANGES
    return HeldPlan(plan_id(update), document.summary, changes[:MOST_CHANGES], is_whole)
