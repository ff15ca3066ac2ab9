"""A policy's round over its nodes, a page in each invocation. It only finds the nodes that need relief."""

import time

from pydantic import ConfigDict, Field

from ebbtide.common import logs
from ebbtide.common.errors import BadInput
from ebbtide.common.model import Model
from ebbtide.common.times import parse_duration, parse_time
from ebbtide.controllers.scratch import metrics, relief
from ebbtide.controllers.scratch.measure import AT_ONCE, read_policies, survey
from ebbtide.controllers.scratch.pressure import is_known, pressures
from ebbtide.controllers.scratch.settings import ScratchSettings
from ebbtide.controllers.scratch.usage import NodeUsage
from ebbtide.kube import conditions
from ebbtide.kube.client import Kube
from ebbtide.kube.conditions import Condition
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import NODE
from ebbtide.kube.objects import Obj, dig, is_deleting, is_observed
from ebbtide.kube.selectors import selector_text
from ebbtide.kube.view import View
from ebbtide.resources.kinds import SCRATCH_POLICY
from ebbtide.resources.scratch import schema
from ebbtide.resources.scratch.schema import Policy
from ebbtide.runtime import plan
from ebbtide.runtime.apply import Applier, Stale
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import Resume, Wake
from ebbtide.runtime.plan import KubeEvent, Plan

NAME = "scratch"
# If every kubelet is silent, a page takes two of their timeouts.
PAGE_SIZE = 2 * AT_ONCE
# Rounds that take longer than their interval overlap. This bounds how many do.
_LONGEST_ROUND = 900
_LOOK_AHEAD = 1.5


class Progress(Model):
    """What a marker carries. No removal rests on it."""

    model_config = ConfigDict(frozen=False, extra="ignore", validate_by_name=True)

    generation: int
    started_at: float = Field(allow_inf_nan=False)
    token: str = ""
    nodes: int = 0
    unknown: int = 0
    overcommitted: int = 0
    pressured: int = 0
    over_limit: int = 0
    #: Of the nodes that are known, so that the three can be compared.
    allocatable: int = 0
    claimed: int = 0
    used: int = 0
    problem: str = ""

    def count(self, node: NodeUsage) -> None:
        self.nodes += 1
        self.overcommitted += node.is_overcommitted
        self.pressured += bool(pressures(node))
        self.over_limit += sum(bool(pod.over_limit) for pod in node.pods)
        if is_known(node):
            self.allocatable += node.allocatable or 0
            self.claimed += node.claimed
            self.used += node.used or 0
        else:
            self.unknown += 1
            self.problem = self.problem or node.problem or f"{node.name} does not report its disk's size and use"


def reconcile(context: Context[ScratchSettings], key: Key) -> Plan:
    ref = SCRATCH_POLICY.ref(*key)
    if (stored := context.kube.get(ref)) is None or is_deleting(stored):
        metrics.forget(ref.name)
        return Plan()
    return schedule(stored, time.time(), _LOOK_AHEAD * context.settings.sweep_interval)


def schedule(stored: Obj, now: float, horizon: float) -> Plan:
    """Rounds keep to a grid. That takes no state, and passes that ask for the same round make the same marker."""
    policy, metadata = Policy.of(stored), stored["metadata"]
    if policy.problem:
        states = [Condition(type_, type_ == "Stalled", "SpecInvalid", policy.problem) for type_ in ("Ready", "Stalled")]
        return _report(stored, states, now)
    born, interval = parse_time(metadata["creationTimestamp"]), parse_duration(policy.spec.interval)
    at = born + ((now - born) // interval + 1) * interval if is_observed(stored) else int(now)
    first = _marker(policy, Progress(generation=metadata["generation"], started_at=at), at)
    return Plan(markers=[first] if at <= now + horizon else [])


def resume(context: Context[ScratchSettings], applier: Applier, key: Key, data: Obj) -> Plan:
    ref = SCRATCH_POLICY.ref(*key)
    progress, stored = Progress.read(data, "data.progress"), context.kube.get(ref)
    if (
        stored is None
        or stored["metadata"]["generation"] != progress.generation
        or (policy := Policy.of(stored)).problem
    ):
        return Plan()
    if time.time() > progress.started_at + _LONGEST_ROUND:
        logs.info("dropped a round that is overdue", nodes=progress.nodes)
        return Plan()
    policies = read_policies(context.kube)
    nodes, progress.token = _page(context.kube, policy, progress.token)
    wakes = []
    for node in survey(context, [node for node in nodes if schema.policy_for(node, policies) == policy], policies):
        progress.count(node)
        wakes += [Wake(relief.NAME, "", node.name)] if pressures(node) else []
    if progress.token:
        return Plan(markers=[*wakes, _marker(policy, progress)])
    _publish(policy, progress)
    try:
        applier.apply(_ended(stored, progress, time.time()))
    except Stale:
        logs.debug("the policy changed during its round")
    return Plan(markers=wakes)


def _page(kube: Kube, policy: Policy, token: str) -> tuple[list[Obj], str]:
    labels = selector_text(policy.spec.node_selector) if policy.spec.node_selector else ""
    try:
        page = kube.page(NODE, labels=labels, token=token, limit=PAGE_SIZE, cached=True)
    except ApiError as error:
        if error.code == 410 and (fresh := dig(error.status, "metadata", "continue")):
            return [], fresh
        if error.code in (400, 410):
            raise BadInput(f"cannot list the policy's nodes: {error}") from None
        raise
    return page["items"] or [], page["metadata"].get("continue", "")


def _marker(policy: Policy, progress: Progress, due: float | None = None) -> Resume:
    return Resume(NAME, "", policy.name, progress.model_dump(by_alias=True, exclude_defaults=True), due)


def _ended(stored: Obj, totals: Progress, now: float) -> Plan:
    ready = Condition("Ready", True, "Watching" if totals.nodes else "NoNodes")
    if totals.unknown:
        message = f"Nothing is done on {totals.unknown} of {totals.nodes} nodes. The first: {totals.problem}"
        ready = Condition("Ready", totals.unknown < totals.nodes, "NodesUnknown", message)
    return _report(stored, [ready], now, nodes=totals.nodes, unknownNodes=totals.unknown)


def _report(stored: Obj, states: list[Condition], now: float, **counts: int) -> Plan:
    status = {
        "observedGeneration": stored["metadata"]["generation"],
        "conditions": conditions.merged(stored, states, now, drop=["Stalled"]),
    }
    ready = states[0]
    news = not ready.status and ready != conditions.find(stored, "Ready")
    notices = [KubeEvent(View(stored, SCRATCH_POLICY), ready.reason, ready.message, warning=True)] if news else []
    return Plan(plan.set_status(View(stored, SCRATCH_POLICY), status | counts), notices)


def _publish(policy: Policy, totals: Progress) -> None:
    for figure in ("allocatable", "claimed", "used"):
        metrics.BYTES.labels(policy.name, figure).set(getattr(totals, figure))
    metrics.NODES.labels(policy.name, "all").set(totals.nodes)
    for state in ("unknown", "overcommitted", "pressured"):
        metrics.NODES.labels(policy.name, state).set(getattr(totals, state))
    metrics.OVER_LIMIT.labels(policy.name).set(totals.over_limit)
    metrics.LAST_ROUND.labels(policy.name).set_to_current_time()
