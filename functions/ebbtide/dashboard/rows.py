"""The little that the page keeps of each object. Rows sort by their first fields."""

import sys
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from ebbtide.common.errors import BadInput
from ebbtide.common.times import parse_duration, parse_time
from ebbtide.controllers.cleanup.schedule import current_sweep
from ebbtide.controllers.stack.report import summary
from ebbtide.dashboard.settings import DashboardSettings
from ebbtide.kube import conditions
from ebbtide.kube.objects import Obj, annotation, dig, is_deleting, is_observed, label
from ebbtide.pods import requests, specs
from ebbtide.recommender.amounts import CPU, MEMORY, Amounts, from_quantities, from_quantity, truncated
from ebbtide.resources import names
from ebbtide.resources.cleanup.schema import CleanupSpec, CurrentSweep, LastSweep
from ebbtide.resources.sizing.view import VpaView
from ebbtide.resources.stack.view import SIZED, StackView
from ebbtide.resources.update import runs

#: Those that may need a person come first.
STATES = ("Stalled", "Retrying", "Reconciling", "Pending", "Suspended", "Ready")
_LONGEST_MESSAGE = 240
_amount = lru_cache(maxsize=256)(from_quantity)


class Reserved(NamedTuple):
    millicores: int
    memory: int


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

    @property
    def state(self) -> str:
        return STATES[self.rank]


class WorkspaceRow(NamedTuple):
    is_idle: bool
    namespace: str
    name: str
    state: str
    since: float | None
    of_stack: bool


class PodRow(NamedTuple):
    namespace: str
    workspace: str
    reserved: Reserved


class SweepRow(NamedTuple):
    name: str
    state: str
    problem: str
    spec: CleanupSpec | None
    current: CurrentSweep | None
    last: LastSweep | None
    finished: float | None
    due: float | None


class VpaRow(NamedTuple):
    namespace: str
    name: str
    #: By container.
    targets: dict[str, Amounts]


def stack(settings: DashboardSettings, obj: Obj) -> StackRow:
    told = summary(StackView(obj))
    is_retrying = told.state == "Reconciling" and told.last_result == "failed"
    return StackRow(
        STATES.index("Retrying" if is_retrying else told.state),
        sys.intern(told.namespace),
        told.name,
        _short(told.message),
        told.drift is not None,
        moment(told.last_run),
        sys.intern(told.workspace or ""),
        _idle_pod(obj, settings) if told.workspace == "Reclaimed" else None,
        conditions.holds(obj, SIZED) and annotation(obj, names.USAGE) is not None,
    )


def workspace(obj: Obj) -> WorkspaceRow:
    holding = {
        "Stopping": is_deleting(obj),
        "Running": runs.Assignment.of(obj),
        "Stalled": conditions.holds(obj, "Stalled"),
        "Idle": conditions.holds(obj, "Ready"),
    }
    state, metadata = next((state for state, holds in holding.items() if holds), "Starting"), obj["metadata"]
    since, of_stack = moment(metadata["creationTimestamp"]), label(obj, names.STACK_LABEL) == metadata["name"]
    return WorkspaceRow(state == "Idle", sys.intern(metadata["namespace"]), metadata["name"], state, since, of_stack)


def pod(obj: Obj) -> PodRow | None:
    if dig(obj, "status", "phase") in ("Succeeded", "Failed"):
        return None
    return PodRow(sys.intern(obj["metadata"]["namespace"]), label(obj, names.WORKSPACE_LABEL) or "", _sum(obj["spec"]))


def sweep(policy: Obj) -> SweepRow:
    name, stored = policy["metadata"]["name"], dig(policy, "status", "lastSweep")
    last = LastSweep.model_validate(stored) if stored else None
    finished = moment(last.finished_at) if last else None
    try:
        spec = CleanupSpec.of(policy)
    except BadInput as error:
        return SweepRow(name, "Stalled", _short(str(error)), None, None, last, finished, None)
    current, problem = current_sweep(policy), ""
    state = "Sweeping" if current else "Ready" if last and is_observed(policy) else "Pending"
    if is_observed(policy) and (stalled := conditions.find(policy, "Stalled")) and stalled.status:
        state, problem = "Stalled", _short(last.problems[0] if last and last.problems else stalled.message)
    due = finished + parse_duration(spec.interval) if finished and is_observed(policy) else None
    return SweepRow(name, state, problem, spec, current, last, finished, due)


def vpa(settings: DashboardSettings, obj: Obj) -> VpaRow | None:
    advice = dig(obj, "status", "recommendation", "containerRecommendations") or ()
    targets = {str(each["containerName"]): from_quantities(each["target"]) for each in advice}
    return (
        VpaRow(obj["metadata"]["namespace"], obj["metadata"]["name"], targets)
        if settings.serves_vpa(VpaView(obj))
        else None
    )


def total(parts: Iterable[Reserved]) -> Reserved:
    return Reserved(*map(sum, zip(Reserved(0, 0), *parts, strict=True)))


def moment(text: str | None) -> float | None:
    return parse_time(text) if text else None


def _idle_pod(obj: Obj, settings: DashboardSettings) -> Reserved | None:
    spec = dig(obj, "spec", "workspaceTemplate", "spec") or {}
    try:
        pod_spec = specs.with_template(spec, resources=spec.get("resources") or {})
        return _sum(requests.fill_pod(pod_spec, settings.default_requests))
    except BadInput:  # The Stack says so itself, and must stay in the list.
        return None


def _sum(pod_spec: Obj) -> Reserved:
    sidecars = [each for each in pod_spec.get("initContainers") or () if each.get("restartPolicy") == "Always"]

    def of(resource: str) -> int:
        whole = dig(pod_spec, "resources", "requests", resource)
        parts = [dig(each, "resources", "requests", resource) for each in (*pod_spec["containers"], *sidecars)]
        return truncated(sum(_amount(resource, str(part)) for part in ([whole] if whole else parts) if part))

    return Reserved(of(CPU), of(MEMORY))


def _short(message: str) -> str:
    return message if len(message) <= _LONGEST_MESSAGE else message[:_LONGEST_MESSAGE] + "…"
