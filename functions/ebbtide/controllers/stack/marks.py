"""The finalizer, labels and annotations that the function keeps on a Stack, so that the others can find it."""

from ebbtide.controllers.stack import inputs, polls, slots, sources
from ebbtide.controllers.stack.observe import Seen
from ebbtide.controllers.stack.verdict import Verdict
from ebbtide.controllers.stack.wish import Wish
from ebbtide.kube import conditions
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import Obj, annotation, compact, finalizers, label
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.update import asks, findings, runs
from ebbtide.runtime import plan
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import Plan


def keep(seen: Seen, verdict: Verdict) -> Plan:
    stack, wish = seen.stack, seen.wish
    active = wish if isinstance(wish, Wish) and not wish.suspended else None
    ticket = label(stack, names.TICKET) or slots.draw(seen.now)
    labels = {
        names.SOURCE: active.source_key if active else label(stack, names.SOURCE),
        names.TICKET: ticket if verdict.needs_slot and seen.has_slot is not None else None,
        names.WAITS_FOR: verdict.waits_for,
        names.STATE_CLAIM: verdict.claims or asks.claim_of(stack, granted=True),
    }
    note = annotation(stack, names.REVISION) if active and active.follows_branch else None
    if seen.looked_up:
        note = sources.note(stack, seen.revision)
    notes = {names.REVISION: note, names.USAGE: seen.sizing.history}
    return _change(stack, labels, notes, [*dict.fromkeys([*finalizers(stack), names.STACK_FINALIZER])])


def remove(seen: Seen) -> Plan:
    """The records go first, as no sweep would find them once the Stack has gone."""
    stack = seen.stack
    others = [finalizer for finalizer in finalizers(stack) if finalizer != names.STACK_FINALIZER]
    released = _change(
        stack, dict.fromkeys([names.SOURCE, names.TICKET, names.WAITS_FOR, names.STATE_CLAIM]), {}, others
    )
    forgotten = [plan.delete(View(seen.record, SECRET))] if seen.record and _is_spent(seen.record, stack) else []
    return Plan([*inputs.drop(stack, seen.inputs), *forgotten, *released.writes], markers=released.markers)


def _is_spent(record: Obj, stack: Obj) -> bool:
    """Deleting a Stack and applying it again must not get around a lost state, or what a killed run has left."""
    found = conditions.find(stack, findings.TYPE)
    is_lost = found is not None and found.reason in (runs.STATE_LOST, runs.STATE_MISMATCH, runs.STATE_MOVED)
    return bool(annotation(record, names.HOLDER)) and annotation(record, names.UNTRACKED) != "true" and not is_lost


def _change(stack: Obj, labels: Obj, notes: Obj, held_by: list[str]) -> Plan:
    labels = {key: value for key, value in labels.items() if label(stack, key) != value}
    changed_notes = {key: value for key, value in notes.items() if annotation(stack, key) != value}
    changes = compact(labels=labels, annotations=changed_notes)
    if held_by != finalizers(stack):
        changes["finalizers"] = held_by
    wakes = [slots.WAKE] if names.TICKET in labels else []
    # The prerequisite may not have heard of the newest commit yet.
    if labels.get(names.WAITS_FOR) and notes.get(names.REVISION):
        wakes.append(Wake(polls.NAME, "", labels.get(names.SOURCE) or label(stack, names.SOURCE) or ""))
    writes = [plan.patch_metadata(View(stack, STACK), **changes)] if changes else []
    # A prerequisite that succeeded just now could not yet see the label.
    return Plan(writes, markers=wakes, again=bool(labels.get(names.WAITS_FOR)))
