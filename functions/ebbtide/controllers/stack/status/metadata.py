"""The finalizer, labels and annotations that are kept on a Stack. The labels are indexes, by which others find it."""

from collections.abc import Mapping

from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack import wakes
from ebbtide.controllers.stack.decision import Decision
from ebbtide.controllers.stack.desired import Desired
from ebbtide.controllers.stack.observed import Observed
from ebbtide.controllers.stack.slots.requests import new_label
from ebbtide.controllers.stack.sources import revisions
from ebbtide.kube.objects import compact
from ebbtide.resources import names
from ebbtide.resources.stack.view import Edge, StackView
from ebbtide.runtime import plan
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import Plan

_Values = Mapping[str, str | None]


def keep(observed: Observed, decision: Decision) -> Plan:
    stack, desired = observed.stack, observed.desired
    active = desired if isinstance(desired, Desired) and not desired.suspended else None
    slot_request = _slot_request(observed) if decision.labels.needs_slot and observed.slots else None
    labels = {
        names.SOURCE: active.source_key if active else stack.source_key,
        names.SLOT_REQUEST: slot_request,
        names.WAITS_FOR: decision.labels.waits_for,
        names.STATE_CLAIM: decision.labels.asked_state or stack.granted_state,
    } | _edges(observed)
    revision = stack.annotations.get(names.REVISION) if active and active.follows_branch else None
    if observed.looked_up:
        revision = revisions.annotation(stack, observed.revision)
    annotations = {names.REVISION: revision, names.USAGE: observed.sizing.history}
    finalizers = [*dict.fromkeys([*stack.finalizers, names.STACK_FINALIZER])]
    return _change(stack, labels, annotations, finalizers).then(_for_slot(observed, slot_request))


def give_up_slot(stack: StackView) -> Plan:
    return Plan([plan.patch_metadata(stack, labels={names.SLOT_REQUEST: None})], markers=[wakes.SLOT_TABLE])


def remove(stack: StackView) -> Plan:
    labels = dict.fromkeys([names.SOURCE, names.SLOT_REQUEST, names.WAITS_FOR, names.STATE_CLAIM]) | _as_labels(
        stack, {}
    )
    removed = _change(stack, labels, {}, [each for each in stack.finalizers if each != names.STACK_FINALIZER])
    return removed.then(Plan(markers=[wakes.SLOT_TABLE] * (names.SLOT_REQUEST in stack.labels)))


def _slot_request(observed: Observed) -> str:
    stack = observed.stack
    is_asked_for = not stack.is_unchanged_since(stack.last_update) or stack.saved_plan is not None
    return stack.labels.get(names.SLOT_REQUEST) or new_label(observed.now, is_asked_for=is_asked_for)


def _for_slot(observed: Observed, request: str | None) -> Plan:
    """The table's reconciler is needed only where there is a line."""
    stack, slots = observed.stack, observed.slots
    if slots is None or observed.has_slot == bool(request):
        return Plan()
    if request is None:
        return Plan(markers=[] if slots.caps.have_room(slots.holders, stack.namespace) else [wakes.SLOT_TABLE])
    if slots.is_free_for(stack):
        return Plan([slots.take(stack, request)])
    is_unheard = names.SLOT_REQUEST not in stack.labels or slots.has_room_for(stack)
    return Plan(markers=[wakes.SLOT_TABLE] * is_unheard)


def _edges(observed: Observed) -> dict[str, str | None]:
    stack, desired = observed.stack, observed.desired
    if isinstance(desired, BadInput):
        return {}
    is_in_sync = stack.has_succeeded and stack.is_unchanged_since(stack.last_update)
    kept = (Edge.OUTPUTS, Edge.FORMER) if stack.latest_run and not is_in_sync else ()
    former = [name for name, edge in stack.edges.items() if edge in kept]
    indirect = [name for name, edge in stack.edges.items() if edge == Edge.INDIRECT]
    if observed.values:  # Otherwise those above it have not been read, or may be going with it.
        indirect = [
            name for name, found in observed.upstream.items() if found and len(name) <= names.MAX_WORKSPACE_NAME
        ]
    return _as_labels(
        stack, dict.fromkeys(indirect, Edge.INDIRECT) | dict.fromkeys(former, Edge.FORMER) | desired.upstream
    )


def _as_labels(stack: StackView, edges: dict[str, Edge]) -> dict[str, str | None]:
    return {names.AFTER + name: edges[name].value if name in edges else None for name in stack.edges | edges}


def _change(stack: StackView, labels: _Values, annotations: _Values, finalizers: list[str]) -> Plan:
    new_labels = {key: value for key, value in labels.items() if stack.labels.get(key) != value}
    new_annotations = {key: value for key, value in annotations.items() if stack.annotations.get(key) != value}
    changes = compact(labels=new_labels, annotations=new_annotations)
    if finalizers != stack.finalizers:
        changes["finalizers"] = finalizers
    # The destroy of the Stack above may be waiting for this.
    markers = [Wake(wakes.STACK, stack.namespace, name) for name in stack.edges if names.AFTER + name in new_labels]
    begins_to_wait = bool(new_labels.get(names.WAITS_FOR))
    if begins_to_wait and annotations.get(names.REVISION):  # The prerequisite may not know of the newest commit yet.
        markers.append(Wake(wakes.POLL, "", labels.get(names.SOURCE) or ""))
    writes = [plan.patch_metadata(stack, **changes)] if changes else []
    # A prerequisite that succeeded just now could not yet see the label.
    return Plan(writes, markers=markers, again=begins_to_wait)
