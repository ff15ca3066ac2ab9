"""The one place where a decision becomes a Stack's status."""

from ebbtide.controllers.stack.decision import Decision, Standing
from ebbtide.controllers.stack.observed import Observed
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import Obj, compact
from ebbtide.resources.kinds import WORKSPACE
from ebbtide.resources.stack.view import AWAITING_APPROVAL, CANCELLED, RECLAIMED, SIZED, WRITE_REFUSED, StackView
from ebbtide.resources.update import runs
from ebbtide.runtime.plan import KubeEvent

_NOT_READY = {
    "Reconciling": "NotReadyInProgress",
    "Stalled": "NotReadyStalled",
    "Suspended": "NotReadySuspended",
    AWAITING_APPROVAL: AWAITING_APPROVAL,
}
#: These are removed when they do not hold.
_PASSING = (*_NOT_READY, CANCELLED, SIZED, WRITE_REFUSED)


def status_for(observed: Observed, decision: Decision) -> Obj:
    stack, standing = observed.stack, decision.standing
    for type_ in standing.renewed:
        stack = stack.without_condition(type_)
    wanted = [*_states(standing), _workspace(observed, decision), *standing.conditions, observed.sizing.condition]
    status = stack.status | {
        "observedGeneration": stack.generation,
        "observedReconcileRequest": stack.reconcile_request,
        "conditions": stack.conditions_with(filter(None, wanted), observed.now, drop=_PASSING),
    }
    if (current := standing.current_update) != stack.current_update:
        status["currentUpdate"] = current and current.model_dump(by_alias=True, exclude_defaults=True)
    return compact(**status)


def events(before: StackView, after: StackView) -> list[KubeEvent]:
    """For a stall or a held plan that is new."""
    found = []
    if stall := began(before, after, "Stalled"):
        reason = "StackConfigInvalid" if stall.reason == runs.SPEC_INVALID else stall.reason
        found.append(KubeEvent(before, reason, stall.message, warning=True))
    if held := began(before, after, AWAITING_APPROVAL):
        found.append(KubeEvent(before, AWAITING_APPROVAL, held.message))
    return found


def began(before: StackView, after: StackView, type_: str) -> Condition | None:
    """The condition, if it holds now and did not say the same before."""
    found = after.condition(type_)
    return found if found and found.status and found != before.condition(type_) else None


def _states(standing: Standing) -> list[Condition]:
    own = Condition(standing.state, True, standing.reason, standing.message)
    if standing.state == "Ready":
        return [own]
    return [Condition("Ready", False, _NOT_READY[standing.state], standing.message), own]


def _workspace(observed: Observed, decision: Decision) -> Condition:
    is_applied = any(write.ref.kind == WORKSPACE for write in decision.first)
    if is_applied or (observed.workspace and not observed.workspace.is_deleting):
        return Condition(RECLAIMED, False, *decision.standing.keeping)
    return Condition(RECLAIMED, True, "Reclaimed" if observed.stack.last_update else "NotCreated")
