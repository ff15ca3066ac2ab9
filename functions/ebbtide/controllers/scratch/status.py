"""The status of a ScratchPolicy."""

from ebbtide.controllers.scratch.progress import Progress
from ebbtide.kube.conditions import Condition
from ebbtide.resources.scratch.view import ScratchPolicyView
from ebbtide.runtime import plan
from ebbtide.runtime.plan import KubeEvent, Plan


def stalled(stored: ScratchPolicyView, now: float) -> Plan:
    cause = "SpecInvalid", stored.policy.problem
    return _set(stored, now, Condition("Ready", False, *cause), Condition("Stalled", True, *cause))


def after_pass(stored: ScratchPolicyView, totals: Progress, now: float) -> Plan:
    ready = Condition("Ready", True, "Watching" if totals.nodes else "NoNodes")
    if totals.unknown:
        message = f"Nothing is done on {totals.unknown} of {totals.nodes} nodes. The first: {totals.problem}"
        ready = Condition("Ready", totals.unknown < totals.nodes, "NodesUnknown", message)
    return _set(stored, now, ready, nodes=totals.nodes, unknownNodes=totals.unknown)


def _set(stored: ScratchPolicyView, now: float, ready: Condition, *others: Condition, **counts: int) -> Plan:
    status = {
        "observedGeneration": stored.generation,
        "conditions": stored.conditions_with([ready, *others], now, drop=["Stalled"]),
    }
    is_new_problem = not ready.status and ready != stored.condition("Ready")
    events = [KubeEvent(stored, ready.reason, ready.message, warning=True)] if is_new_problem else []
    return Plan(plan.set_status(stored, status | counts), events)
