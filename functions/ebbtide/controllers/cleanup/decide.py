"""When a policy's pass starts or is taken over, and what follows its end. The status says which pass is the one."""

from ebbtide.common.errors import BadInput
from ebbtide.common.times import format_time, parse_duration, parse_time
from ebbtide.controllers.cleanup import status
from ebbtide.kube.objects import digest
from ebbtide.resources.cleanup.records import CurrentPass, LastPass, Progress
from ebbtide.resources.cleanup.schema import CleanupSpec
from ebbtide.resources.cleanup.view import CleanupPolicyView
from ebbtide.runtime import plan
from ebbtide.runtime.hints import Resume, Wake
from ebbtide.runtime.plan import KubeEvent, Plan

#: Of the reconciler and of the batch job, as markers store it.
NAME = "cleanup"
_SHORTEST_DESTROY = 10


def decide(policy: CleanupPolicyView, now: float, lease: float) -> Plan:
    if policy.is_deleting:
        return Plan()
    try:
        policy.read_spec()
    except BadInput as error:
        return _refuse(policy, str(error), now)
    if (due := due_time(policy, now)) is None or due > now:
        return Plan(requeue_at=due)
    if current := policy.current_pass:  # Its marker is lost, or its invocation died.
        return Plan(markers=[next_step(policy, current.progress)], reason="Its pass gives no sign of life.")
    return _start(policy, now, lease)


def due_time(policy: CleanupPolicyView, now: float) -> float | None:
    if not policy.is_observed:
        return now
    if current := policy.current_pass:
        return parse_time(current.held_until)
    # An empty field comes and goes with kubectl's annotation alone, and so within one generation.
    stalled = policy.condition("Stalled")
    is_refused = stalled is not None and stalled.reason == status.SPEC_INVALID
    try:
        spec = policy.read_spec()
    except BadInput:
        return None if is_refused else now
    last = policy.last_pass
    if last is None or last.generation != policy.generation or (is_refused and last.failure != status.SPEC_INVALID):
        return now
    return _next_start(last, spec)


def next_step(policy: CleanupPolicyView, progress: Progress, due: float | None = None) -> Resume:
    return Resume(NAME, "", policy.name, progress.model_copy(update={"step": progress.step + 1}).stored(), due)


def after_pass(policy: CleanupPolicyView, spec: CleanupSpec, last: LastPass) -> Plan:
    """What follows once `last` is in the status. `policy` is as it was before that."""
    next_pass = Wake(NAME, "", policy.name, _next_start(last, spec))
    return Plan(
        events=status.result_events(policy, last), markers=[next_pass], reason=last.summary(dry_run=last.dry_run)
    )


def _next_start(last: LastPass, spec: CleanupSpec) -> float:
    finished, pause = parse_time(last.finished_at), parse_duration(spec.interval)
    if last.destroying_since:  # As long again as the destroy has taken, so that one that is stuck costs little.
        pause = min(pause, max(_SHORTEST_DESTROY, finished - parse_time(last.destroying_since)))
    return finished + pause


def _refuse(policy: CleanupPolicyView, problem: str, now: float) -> Plan:
    writes = plan.set_status(policy, status.refused(policy, problem, now))
    events = [*_interrupted(policy), KubeEvent(policy, status.SPEC_INVALID, problem, warning=True)]
    return Plan(writes, events if writes else [], reason=problem)


def _start(policy: CleanupPolicyView, now: float, lease: float) -> Plan:
    progress = Progress(pass_id=digest(policy.uid, policy.resource_version), counting=True)
    if (last := policy.last_pass) and last.generation == policy.generation and last.awaiting:
        progress.awaited = last.awaiting
        progress.is_early = now < parse_time(last.finished_at) + parse_duration(policy.read_spec().interval)
    current = CurrentPass(generation=policy.generation, started_at=format_time(now), progress=progress)
    started = status.during_pass(policy, current, now, lease) | status.with_interrupted(policy, now)
    writes = plan.set_status(policy, started)
    return Plan(writes, _interrupted(policy), [next_step(policy, progress)], reason="A pass is due.")


def _interrupted(policy: CleanupPolicyView) -> list[KubeEvent]:
    unfinished = policy.unfinished_pass
    return [status.interrupted_event(policy, unfinished.progress.tally)] if unfinished else []
