"""The `stack` function: runs a Stack when it is due, and retains or reclaims its workspace."""

from ebbtide.controllers.stack import history, inputs, polls, prerequisites, schedule, slots
from ebbtide.controllers.stack.decide import decide
from ebbtide.controllers.stack.observe import observe
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.controllers.stack.wish import published_key
from ebbtide.kube import conditions
from ebbtide.kube.kinds import (
    CONFIG_MAP,
    CRD,
    EVENT,
    SECRET,
    Kind,
)
from ebbtide.kube.objects import Obj, annotation, dig, is_deleting, label
from ebbtide.kube.rbac import MANAGE, allow
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import (
    FLUX_SOURCES,
    PROGRAM,
    STACK,
    UPDATE,
    WORKSPACE,
)
from ebbtide.resources.update import asks, runs
from ebbtide.runtime.controller import BatchJob, Context, Controller, Key, Reconciler, Watch
from ebbtide.runtime.plan import Plan


def reconcile(context: Context[StackSettings], key: Key) -> Plan:
    ref = STACK.ref(*key)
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


def _published(kind: Kind) -> Watch[View]:
    def content(source: Obj) -> object:
        return source.get("program"), dig(source, "status", "artifact", "revision")

    return Watch(kind, View, lambda obj: content(obj.raw), lambda name, _: published_key(kind.name, name))


CONTROLLER = Controller(
    "stack",
    StackSettings,
    rights=[
        allow(STACK, "get", "list", "patch"),
        *(allow(kind, "list", *MANAGE) for kind in (WORKSPACE, UPDATE)),
        *(allow(kind, "update", part="status") for kind in (STACK, UPDATE)),
        allow(SECRET, *MANAGE),
        *(allow(kind, "get") for kind in (CONFIG_MAP, PROGRAM, *FLUX_SOURCES)),
        allow(CONFIG_MAP, "create", "patch", names=[names.LEDGER]),
        allow(CRD, "get", names=[f"{STACK.plural}.{STACK.group}"]),
        allow(EVENT, "create"),
    ],
    reconcilers=[
        Reconciler(
            "stack",
            STACK,
            reconcile,
            [
                Watch(
                    STACK, View, lambda obj: _wishes(obj.raw), due=lambda obj, now: schedule.sweep_time(obj.raw, now)
                ),
                Watch(
                    WORKSPACE, View, lambda obj: _availability(obj.raw), due=lambda obj, now: _reclaimable(obj.raw, now)
                ),
                Watch(UPDATE, View, lambda obj: _progress(obj.raw), owner=lambda name, _: names.stack_of_update(name)),
            ],
        ),
        Reconciler(
            history.NAME,
            UPDATE,
            history.reconcile,
            [
                Watch(
                    UPDATE, View, lambda obj: _progress(obj.raw), due=lambda obj, now: history.sweep_time(obj.raw, now)
                )
            ],
        ),
        Reconciler(
            polls.NAME,
            None,
            polls.reconcile,
            [
                Watch(
                    STACK,
                    View,
                    owner=lambda name, obj: polls.source_of(name, obj.raw if obj else None),
                    due=lambda obj, now: polls.sweep_time(obj.raw, now),
                ),
                *map(_published, (PROGRAM, *FLUX_SOURCES)),
            ],
        ),
        Reconciler(
            slots.NAME,
            None,
            slots.reconcile,
            [
                Watch(
                    STACK,
                    View,
                    owner=lambda _, stack: slots.WAKE.name if stack else None,
                    due=lambda obj, now: slots.sweep_time(obj.raw, now),
                )
            ],
        ),
        Reconciler(prerequisites.DEPENDENTS, STACK, prerequisites.wake_dependents),
    ],
    jobs=[BatchJob(polls.NAME, polls.resume, lambda settings: polls.SECONDS_PER_INVOCATION)],
)
