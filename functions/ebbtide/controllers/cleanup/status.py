"""The status of a CleanupPolicy, and its Kubernetes Events."""

from ebbtide.common.times import format_time
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import Obj, compact
from ebbtide.resources.cleanup.records import CurrentPass, LastPass, Tally
from ebbtide.resources.cleanup.view import CleanupPolicyView
from ebbtide.runtime.plan import KubeEvent

SPEC_INVALID = "SpecInvalid"


def refused(policy: CleanupPolicyView, problem: str, now: float) -> Obj:
    conditions = [Condition("Ready", False, SPEC_INVALID, problem), Condition("Stalled", True, SPEC_INVALID, problem)]
    return _status(policy, conditions, now, currentSweep=None) | with_interrupted(policy, now)


def during_pass(policy: CleanupPolicyView, current: CurrentPass, now: float, lease: float) -> Obj:
    """Renews the lease. The result of the last pass stands, if that was of the same spec."""
    conditions = [Condition("Reconciling", True, "Sweeping")]
    if (last := policy.last_pass) is None or last.generation != current.generation:
        conditions.append(Condition("Ready", False, "Sweeping", "The first pass of this spec is under way."))
    elif stalled := policy.condition("Stalled"):
        conditions.append(stalled)
    held = current.model_copy(update={"held_until": format_time(now + lease + 1)})
    return _status(policy, conditions, now, currentSweep=held.stored())


def after_pass(policy: CleanupPolicyView, last: LastPass, now: float) -> Obj:
    ready = _ready(last)
    stalled = [] if ready.status else [Condition("Stalled", True, ready.reason, ready.message)]
    totals = policy.totals.plus(last, now).stored()
    return _status(policy, [ready, *stalled], now, currentSweep=None, lastSweep=last.stored(), totals=totals)


def with_interrupted(policy: CleanupPolicyView, now: float) -> Obj:
    """The totals with what a pass that was stopped by an edit had done."""
    unfinished = policy.unfinished_pass
    return {"totals": policy.totals.plus(unfinished.progress.tally, now).stored()} if unfinished else {}


def result_events(policy: CleanupPolicyView, last: LastPass) -> list[KubeEvent]:
    """A pass that did nothing and found the same as the one before is not worth an Event."""
    ready = _ready(last)
    is_news = last.deleted or last.notified or ready != policy.condition("Ready")
    return [KubeEvent(policy, ready.reason, ready.message, warning=not ready.status)] if is_news else []


def interrupted_event(policy: CleanupPolicyView, tally: Tally) -> KubeEvent:
    message = f"The policy changed during a pass. At its last count: {tally.summary(dry_run=False)}"
    return KubeEvent(policy, "Interrupted", message)


def _ready(last: LastPass) -> Condition:
    message = " ".join([last.summary(dry_run=last.dry_run), *last.problems[:1], *last.warnings[:1]])
    return Condition("Ready", not last.failure, last.failure or "Swept", message)


def _status(policy: CleanupPolicyView, conditions: list[Condition], now: float, **passes: Obj | None) -> Obj:
    merged = policy.conditions_with(conditions, now, drop=["Reconciling", "Stalled"])
    return compact(**policy.status | passes | {"observedGeneration": policy.generation, "conditions": merged})
