"""Decides when a policy's sweep starts, is taken over and ends. The status says which sweep is the one."""

from ebbtide.common.errors import BadInput
from ebbtide.common.model import Model
from ebbtide.common.times import format_time, parse_duration, parse_time
from ebbtide.controllers.cleanup import tally
from ebbtide.kube import conditions
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import Obj, compact, dig, digest, is_deleting, is_observed
from ebbtide.kube.view import View
from ebbtide.resources.cleanup.schema import CleanupSpec, CurrentSweep, LastSweep, Progress, Tally
from ebbtide.resources.kinds import CLEANUP_POLICY
from ebbtide.runtime import plan
from ebbtide.runtime.hints import Resume, Wake
from ebbtide.runtime.plan import KubeEvent, Plan

NAME = "cleanup"
_STATES = ("Reconciling", "Stalled")


def decide(policy: Obj, now: float, lease: float) -> Plan:
    if is_deleting(policy):
        return Plan()
    earlier = dig(policy, "status", "currentSweep")
    stopped = interrupted(policy, CurrentSweep.model_validate(earlier).progress.tally) if earlier else []
    try:
        CleanupSpec.of(policy)
    except BadInput as error:
        states = [Condition(type_, type_ == "Stalled", "SpecInvalid", str(error)) for type_ in ("Ready", "Stalled")]
        writes = plan.set_status(View(policy, CLEANUP_POLICY), _status(policy, states, now, currentSweep=None))
        return Plan(
            writes,
            [*stopped, KubeEvent(View(policy, CLEANUP_POLICY), "SpecInvalid", str(error), True)] if writes else [],
        )
    if (due := due_time(policy, now)) is None or due > now:
        return Plan(requeue_at=due)
    if sweep := current_sweep(policy):  # Its marker is lost, or its invocation died.
        return Plan(markers=[marker(policy, sweep.progress)])
    progress = Progress(sweep=digest(policy["metadata"]["uid"], policy["metadata"]["resourceVersion"]), counting=True)
    sweep = CurrentSweep(generation=policy["metadata"]["generation"], started_at=format_time(now), progress=progress)
    start = plan.set_status(View(policy, CLEANUP_POLICY), holding(policy, sweep, now, lease))
    return Plan(start, stopped, [marker(policy, progress)])


def interrupted(policy: Obj, counts: Tally) -> list[KubeEvent]:
    message = f"The policy changed during a sweep. At its last count: {tally.summary(counts, dry_run=False)}"
    return [KubeEvent(View(policy, CLEANUP_POLICY), "Interrupted", message)]


def due_time(policy: Obj, now: float) -> float | None:
    if not is_observed(policy):
        return now
    if sweep := current_sweep(policy):
        return parse_time(sweep.held_until)
    # An empty field comes and goes with kubectl's annotation alone, and so within one generation.
    last, stalled = dig(policy, "status", "lastSweep") or {}, conditions.find(policy, "Stalled")
    is_refused = stalled is not None and stalled.reason == "SpecInvalid"
    try:
        interval = parse_duration(CleanupSpec.of(policy).interval)
    except BadInput:
        return None if is_refused else now
    if last.get("generation") != policy["metadata"]["generation"] or (
        is_refused and last.get("failure") != "SpecInvalid"
    ):
        return now
    return parse_time(last["finishedAt"]) + interval


def current_sweep(policy: Obj | None) -> CurrentSweep | None:
    """None once the policy has been edited or deleted, which is how its sweep stops."""
    if policy is None or is_deleting(policy) or not (found := dig(policy, "status", "currentSweep")):
        return None
    sweep = CurrentSweep.model_validate(found)
    return sweep if sweep.generation == policy["metadata"]["generation"] else None


def marker(policy: Obj, progress: Progress, due: float | None = None) -> Resume:
    return Resume(NAME, "", policy["metadata"]["name"], _stored(progress) | {"step": progress.step + 1}, due)


def holding(policy: Obj, sweep: CurrentSweep, now: float, lease: float) -> Obj:
    """The status while `sweep` goes on. The verdict of the last sweep stands, if that was of the same spec."""
    states = [Condition("Reconciling", True, "Sweeping")]
    if dig(policy, "status", "lastSweep", "generation") != sweep.generation:
        states.append(Condition("Ready", False, "Sweeping", "The first sweep of this spec is under way."))
    elif stalled := conditions.find(policy, "Stalled"):
        states.append(stalled)
    return _status(policy, states, now, currentSweep=_stored(sweep) | {"heldUntil": format_time(now + lease + 1)})


def ended(policy: Obj, spec: CleanupSpec, sweep: CurrentSweep, now: float) -> tuple[Obj, Plan]:
    """The status to write, and what follows once it is written."""
    counts = sweep.progress.tally
    last = LastSweep(
        **counts.model_dump(),
        sweep=sweep.progress.sweep,
        generation=sweep.generation,
        started_at=sweep.started_at,
        finished_at=format_time(now),
        dry_run=spec.dry_run,
    )
    message = " ".join([tally.summary(counts, dry_run=spec.dry_run), *counts.problems[:1], *counts.warnings[:1]])
    states = [ready := Condition("Ready", not counts.failure, counts.failure or "Swept", message)]
    if counts.failure:
        states.append(Condition("Stalled", True, counts.failure, message))
    # A sweep that did nothing and found the same as the last is not worth an Event.
    news = counts.deleted or counts.notified or ready != conditions.find(policy, "Ready")
    notices = [KubeEvent(View(policy, CLEANUP_POLICY), ready.reason, message, warning=not ready.status)] if news else []
    following = Wake(NAME, "", policy["metadata"]["name"], parse_time(last.finished_at) + parse_duration(spec.interval))
    return _status(policy, states, now, currentSweep=None, lastSweep=_stored(last)), Plan(
        events=notices, markers=[following]
    )


def _status(policy: Obj, states: list[Condition], now: float, **fields: object) -> Obj:
    fields |= {"observedGeneration": policy["metadata"]["generation"]}
    fields |= {"conditions": conditions.merged(policy, states, now, drop=_STATES)}
    return compact(**(policy.get("status") or {}) | fields)


def _stored(model: Model) -> Obj:
    return compact(**model.model_dump(by_alias=True, exclude_none=True))
