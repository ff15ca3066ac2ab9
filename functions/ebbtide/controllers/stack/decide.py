"""Decides, from what was read and nothing else, what a Stack needs now."""

from dataclasses import replace

from ebbtide.common.errors import BadInput
from ebbtide.common.times import parse_time
from ebbtide.controllers.stack import (
    destroying,
    fold,
    history,
    marks,
    prerequisites,
    render,
    resting,
    running,
    schedule,
)
from ebbtide.controllers.stack.observe import Seen
from ebbtide.controllers.stack.verdict import Verdict, status_for, warnings, working
from ebbtide.controllers.stack.wish import Wish, destroys_on_finalize, is_for_present_spec, last_update, request_of
from ebbtide.git.credentials import SourceError
from ebbtide.kube import conditions
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import Obj, dig, finalizers, is_deleting, is_observed
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.update import runs
from ebbtide.runtime import plan
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import KubeEvent, Plan, Write

RETRY_STALLED = 30
_REFUSED = "The API server refused to"
_GIVE_UP = " To delete the Stack and leave its resources, set spec.destroyOnFinalize to false."


def decide(seen: Seen) -> Plan:
    stored = seen.stack
    if is_deleting(stored) and names.STACK_FINALIZER not in finalizers(stored):
        return Plan()
    if seen.uninstalled:  # A run in progress is held by its Workspace.
        return marks.remove(seen)
    results: list[KubeEvent] = []
    wakes = []
    if (current := fold.current_update(stored)) and seen.update and runs.is_complete(seen.update):
        folded, results = fold.fold(stored, current, seen.update, seen.outputs, seen.now)
        namespace, name = stored["metadata"]["namespace"], stored["metadata"]["name"]
        wakes.append(Wake(history.NAME, namespace, current.name))
        if runs.outcome(seen.update) == runs.SUCCEEDED:
            wakes.append(Wake(prerequisites.DEPENDENTS, namespace, name))
        seen = replace(seen, stack=folded)

    def settle(verdict: Verdict, marked: Plan) -> Plan:
        if _may_go(seen, verdict):
            released = marks.remove(seen)
            return Plan(released.writes, results, [*wakes, *released.markers])
        if is_deleting(stored) and (verdict.state == "Stalled" or verdict.requeue_at):
            why, gap, details = verdict.message.partition("\n\n")
            verdict = replace(verdict, message=why[:1800].rstrip(".") + "." + _GIVE_UP + gap + details)
        verdict = replace(verdict, facts=[*verdict.facts, *filter(None, [seen.sizing.condition])])
        status = status_for(seen.stack, verdict, seen.workspace, seen.now)
        return Plan(
            [*marked.writes, *verdict.before, *plan.set_status(View(stored, STACK), status), *verdict.after],
            [*results, *verdict.events, *warnings(stored, status)],
            [*wakes, *marked.markers],
            verdict.requeue_at,
            verdict.again or marked.again,
        )

    def refused(write: Write, error: ApiError) -> Plan:
        verdict = _refused(seen.stack, write, error, seen.now)
        return settle(verdict, marks.keep(seen, verdict) if seen.has_slot and write.ref.kind != STACK else Plan())

    verdict = _judge(seen)
    return replace(settle(verdict, marks.keep(seen, verdict)), if_refused=refused)


def _judge(seen: Seen) -> Verdict:
    stack, wish = seen.stack, seen.wish
    if current := fold.current_update(stack):
        verdict = running.follow(seen, current)
        in_sync = render.is_drift_check(current.name) and is_for_present_spec(stack, current)
        return resting.still_ready(seen, verdict) if in_sync else verdict
    if is_deleting(stack) and not _owes_destroy(seen):
        return replace(working("Waiting for a run in the workspace to end."), needs_slot=False)
    if isinstance(wish, BadInput):
        return Verdict("Stalled", runs.SPEC_INVALID, str(wish))
    if wish.suspended:
        waits = "The destroy waits" if is_deleting(stack) else "Nothing runs and nothing is reclaimed"
        return Verdict("Suspended", "Suspended", f"{waits} until {names.SUSPEND} is removed.")
    if not seen.has_slot and (refusal := _recent_refusal(seen)):
        return refusal
    return _judge_sync(seen, wish)


def _judge_sync(seen: Seen, wish: Wish) -> Verdict:
    deleting = is_deleting(seen.stack)
    reclaims = wish.retain_for is not None and not deleting
    source = destroying.source(seen, wish) if deleting else _source(seen, wish)
    if isinstance(source, SourceError):
        return Verdict("Stalled", runs.SOURCE_UNAVAILABLE, str(source), requeue_at=seen.now + RETRY_STALLED)
    revision, workspace = source[0], seen.sizing.applied_to(source[1])
    run = schedule.next_run(seen.stack, wish, revision)
    # A run copies the state to the cluster, and so removes the risk.
    changed = run is not None and run.at == 0
    if reclaims and not changed and (risk := resting.found_risk(seen)):
        return Verdict("Stalled", runs.STATE_AT_RISK, f"{risk.message} {runs.AT_RISK_REMEDY}")
    if run is None or run.at > seen.now:
        return resting.rest(seen, wish, run)
    if run.drift_check:
        return resting.still_ready(seen, running.start(seen, wish, workspace, revision, run))
    blocked = None if deleting else prerequisites.obstacle(seen.stack, wish, seen.prerequisites, revision, seen.now)
    return blocked or running.start(seen, wish, workspace, revision, run)


def _source(seen: Seen, wish: Wish) -> tuple[str, Obj] | SourceError:
    revision = seen.revision
    return revision if isinstance(revision, SourceError) else (revision, wish.workspace_at(revision, seen.artifact))


def _owes_destroy(seen: Seen) -> bool:
    last = last_update(seen.stack)
    # A deletion raises the generation. A destroy from before it, through `updateTemplate`, may have had targets.
    done = last and (last.type, last.state, last.generation) == (
        "destroy",
        "succeeded",
        seen.stack["metadata"]["generation"],
    )
    return destroys_on_finalize(seen.stack) and not done


def _may_go(seen: Seen, verdict: Verdict) -> bool:
    if not is_deleting(seen.stack) or fold.current_update(seen.stack) or runs.Assignment.of(seen.workspace):
        return False
    never_could_run = verdict.state in ("Stalled", "Suspended") and last_update(seen.stack) is None
    return never_could_run or not _owes_destroy(seen)


def _recent_refusal(seen: Seen) -> Verdict | None:
    """Trying again means drawing a ticket or recording a run first. Those are events, so it would be a busy loop."""
    stalled, since = conditions.find(seen.stack, "Stalled"), conditions.changed_at(seen.stack, "Stalled")
    asked_again = (dig(seen.stack, "status", "observedReconcileRequest") or "") != request_of(seen.stack)
    if asked_again or not (stalled and since and stalled.message.startswith(_REFUSED) and is_observed(seen.stack)):
        return None
    retry_at = parse_time(since) + RETRY_STALLED
    verdict = Verdict("Stalled", stalled.reason, stalled.message.removesuffix(_GIVE_UP), requeue_at=retry_at)
    return verdict if seen.now < retry_at else None


def _refused(stack: Obj, write: Write, error: ApiError, now: float) -> Verdict:
    if write.ref.kind == STACK and write.verb == "status":
        raise error
    reason, cause = "WorkspaceFailed" if error.code == 403 else runs.SPEC_INVALID, str(error)
    if "NamespaceTerminating" in str(error.status):
        durable, name = conditions.find(stack, runs.STATE_DURABLE), stack["metadata"]["name"]
        reason = "NamespaceTerminating"
        cause = (
            f"its namespace is being deleted, so nothing can run there. {durable.message if durable else ''} A state "
            f"in the cluster is kept, and holds the namespace, until you save it with `ebbtide state pull {name}` and "
            f"release it with `ebbtide state forget {name}`."
        )
    message = f"{_REFUSED} {write.verb} the {write.ref.kind.name}: {cause}"
    stalled = Verdict("Stalled", reason, message, requeue_at=now + RETRY_STALLED)
    cannot_start = write.verb == "create" or write.ref.kind == SECRET
    return replace(stalled, fields={"currentUpdate": None}, anew=True) if cannot_start else stalled
