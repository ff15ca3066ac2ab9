"""A Stack for which the API server refuses a write, as a quota or an admission policy may."""

from dataclasses import replace

from ebbtide.controllers.stack.decision import RETRY_STALLED, Decision, Standing
from ebbtide.controllers.stack.observed import Observed
from ebbtide.kube.conditions import Condition
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import SECRET
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.view import WRITE_REFUSED, StackView
from ebbtide.resources.update import runs
from ebbtide.runtime.plan import Plan, Write


def stall(stack: StackView, write: Write, error: ApiError, now: float, *, keeps_run: bool = False) -> Decision:
    if write.ref.kind == STACK and write.verb == "status":
        raise error
    reason, cause = "WorkspaceFailed" if error.code == 403 else runs.SPEC_INVALID, str(error)
    if "NamespaceTerminating" in error.causes:
        reason, cause = "NamespaceTerminating", _in_terminating_namespace(stack)
    refused = Condition(WRITE_REFUSED, True, reason, write.refusal(cause))
    cannot_start = not keeps_run and (write.verb == "create" or write.ref.kind == SECRET)
    # The run is given up, and each new attempt at one gets a pause of its own.
    standing = replace(
        _standing(refused),
        current_update=None if cannot_start else stack.current_update,
        renewed=[WRITE_REFUSED] * cannot_start,
    )
    return Decision(standing, then=Plan(requeue_at=now + RETRY_STALLED))


def pause(observed: Observed) -> Decision | None:
    """Trying again means asking for a slot or recording a run first. Those are events, so it would be a busy loop."""
    stack = observed.stack
    refused, since = stack.condition(WRITE_REFUSED), stack.changed_at(WRITE_REFUSED)
    if observed.has_slot or stack.has_new_request or not (refused and since and stack.is_observed):
        return None
    retry_at = since + RETRY_STALLED
    return Decision(_standing(refused), then=Plan(requeue_at=retry_at)) if observed.now < retry_at else None


def _standing(refused: Condition) -> Standing:
    return Standing("Stalled", refused.reason, refused.message, conditions=[refused])


def _in_terminating_namespace(stack: StackView) -> str:
    durable = stack.condition(runs.STATE_DURABLE)
    return (
        f"its namespace is being deleted, so nothing can run there. {durable.message if durable else ''} A state in "
        f"the cluster is kept, and holds the namespace, until you save it with `ebbtide state pull {stack.name}` and "
        f"release it with `ebbtide state forget {stack.name}`."
    )
