"""The `stack` function: runs a Stack when it is due, and retains or reclaims its workspace."""

from ebbtide.api import asks, conditions, names, runs
from ebbtide.api.kinds import FLUX_SOURCES, PROGRAM, STACK, UPDATE, WORKSPACE, Kind, Ref
from ebbtide.api.objects import Obj, annotation, dig, is_deleting, label
from ebbtide.concerns.stack import history, inputs, polls, prerequisites, schedule, slots
from ebbtide.concerns.stack.decide import decide
from ebbtide.concerns.stack.observe import observe
from ebbtide.concerns.stack.wish import published_key
from ebbtide.runtime.function import Context, Function, Watch
from ebbtide.runtime.plan import Plan


def reconcile(context: Context, ref: Ref) -> Plan:
    seen = observe(context, ref)
    return decide(seen) if seen else inputs.drop_leftover(context.kube, ref)


def _wishes(stack: Obj) -> object:
    notes = stack["metadata"].get("annotations", {})
    ours = {key: value for key, value in notes.items() if key.startswith((names.PREFIX, names.RECONCILE_REQUEST))}
    return stack["metadata"]["generation"], ours | {names.USAGE: None}


def _availability(workspace: Obj) -> object:
    ready = conditions.find(workspace, "Ready")
    if workspace["metadata"]["generation"] == 1 and not (ready and (ready.status or ready.message)):
        return None  # The Stack that has just made it knows as much.
    return workspace["metadata"]["generation"], workspace.get("status"), annotation(workspace, names.ASSIGNMENT)


def _progress(update: Obj) -> object:
    asked = asks.claim_of(update, granted=False)
    return runs.is_running(update), runs.is_complete(update), is_deleting(update), dig(update, "spec"), asked


def _reclaimable(workspace: Obj, now: float) -> float | None:
    """A slow invocation can bring a reclaimed workspace back, which the Stack's own status would not show."""
    return now if label(workspace, names.RECLAIMABLE) else None


def _nothing(stack: Obj) -> None:
    """For a watch that serves the sweep alone."""


def _published(kind: Kind) -> Watch:
    def content(source: Obj) -> object:
        return source.get("program"), dig(source, "status", "artifact", "revision")

    return Watch(kind, content, lambda name, _: published_key(kind.name, name))


FUNCTIONS = (
    Function(
        "stack",
        STACK,
        reconcile,
        [
            Watch(STACK, _wishes, due=schedule.sweep_time),
            Watch(WORKSPACE, _availability, due=_reclaimable),
            Watch(UPDATE, _progress, owner=lambda name, _: names.stack_of_update(name)),
        ],
    ),
    Function(
        history.NAME, UPDATE, history.reconcile, [Watch(UPDATE, _progress, due=history.sweep_time)], part_of="stack"
    ),
    Function(
        polls.NAME,
        polls.SOURCE,
        polls.reconcile,
        [
            Watch(STACK, _nothing, polls.source_of, due=polls.sweep_time),
            *map(_published, (PROGRAM, *FLUX_SOURCES)),
        ],
        resume=polls.resume,
        part_of="stack",
    ),
    Function(
        slots.NAME,
        slots.SLOTS,
        slots.reconcile,
        [Watch(STACK, _nothing, lambda _, stack: slots.WAKE.name if stack else None, due=slots.sweep_time)],
        part_of="stack",
    ),
    Function(prerequisites.DEPENDENTS, STACK, prerequisites.wake_dependents, [], part_of="stack"),
)
