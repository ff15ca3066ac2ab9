"""The slot table: one ConfigMap that is always written conditionally, so no two invocations hand out one slot.

A row stays after its request has gone, until someone needs the room. So the table may count too many, never too few.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from ebbtide.common.codec import Line
from ebbtide.controllers.stack import wakes
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.controllers.stack.slots.requests import Caps, SlotRequest
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import CONFIG_MAP, Ref, is_name, is_namespace
from ebbtide.kube.objects import Obj, dig
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.view import StackView
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import Plan, Write

_ROW = Line(SlotRequest, "{made_at} {namespace} {name}", made_at=r"\S*")
#: The key under which the resync asks.
RESYNC = "resync"


@dataclass(frozen=True)
class Slots:
    caps: Caps
    place: Ref
    stored: Obj | None
    #: Whether others are writing to it too. They all leave it to the table's reconciler then.
    is_contended: bool = False

    @cached_property
    def holders(self) -> frozenset[SlotRequest]:
        rows = filter(None, map(_ROW.read, (dig(self.stored, "data", "holders") or "").splitlines()))
        return frozenset(row for row in rows if is_namespace(row.namespace) and is_name(row.name))

    def is_held_by(self, stack: StackView) -> bool:
        return SlotRequest.of(stack) in self.holders

    def has_room_for(self, stack: StackView) -> bool:
        return self.caps.have_room(self._others(stack), stack.namespace)

    def is_free_for(self, stack: StackView) -> bool:
        """Nobody is waiting for it then, as the reconciler hands out all that it can."""
        # Beside a label that needs no write, a row of the same Stack may be for a newer request than that.
        may_be_newer = names.SLOT_REQUEST in stack.labels and len(self._others(stack)) < len(self.holders)
        return not self.is_contended and not may_be_newer and self.has_room_for(stack)

    def take(self, stack: StackView, made_at: str) -> Write:
        """It must come after the write of the Stack's label, without which the row would count as left over."""
        return self.write([*self._others(stack), SlotRequest(made_at, stack.namespace, stack.name)])

    def write(self, holders: Iterable[SlotRequest]) -> Write:
        data = {"holders": "\n".join(map(_ROW.encode, sorted(holders)))}
        if self.stored:
            return Write("patch", self.place, {"data": data}, self.stored)
        metadata = {"name": self.place.name, "annotations": {names.FORMAT: "1", names.KEEP: "true"}}
        return Write("apply", self.place, CONFIG_MAP.new(metadata, data=data))

    def _others(self, stack: StackView) -> list[SlotRequest]:
        return [each for each in self.holders if (each.namespace, each.name) != (stack.namespace, stack.name)]


def read(context: Context[StackSettings], stack: StackView) -> Slots | None:
    """None if runs are not capped. A row stays for as long as its request does, so an old table can vouch for one."""
    if (slots := _read(context.kube.cached, context.settings)) is None:
        return None
    if SlotRequest.of(stack).made_at and not slots.is_held_by(stack) and context.kube.cached is not context.kube:
        slots = replace(slots, stored=context.kube.get(slots.place))
    return replace(slots, is_contended=context.conflicted)


def reconcile(context: Context[StackSettings], key: Key) -> Plan:
    kube, scope = context.kube, context.settings.watch_namespace or ""
    # The table first: a write that is guarded by its version then rests on requests that are no older.
    if (slots := _read(kube, context.settings)) is None:
        return Plan()
    asked = kube.cached.label_values(STACK, scope, names.SLOT_REQUEST)
    for row in slots.holders if kube.cached is not kube else ():  # The cache may be older than the table.
        if asked.get(holder := (row.namespace, row.name)) != row.made_at:
            stack = kube.live.read(StackView, *holder)
            asked[holder] = SlotRequest.of(stack).made_at if stack else ""
    requests = [SlotRequest(made_at, *stack) for stack, made_at in asked.items() if made_at]
    after = slots.caps.allot(requests, slots.holders)
    # While others wait, the resync must not back off from a holder that has missed its wake, or waits for its pod.
    wakes_all = key.name == RESYNC and len(after) < len(requests)
    woken = [Wake(wakes.STACK, each.namespace, each.name) for each in after if wakes_all or each not in slots.holders]
    return Plan([] if set(after) == slots.holders else [slots.write(after)], markers=woken)


def due(stack: StackView, now: float) -> float | None:
    return now if stack.labels.get(names.SLOT_REQUEST) else None


def _read(kube: Kube, settings: StackSettings) -> Slots | None:
    if not any(caps := Caps(settings.max_runs, settings.max_runs_per_namespace)):
        return None
    place = CONFIG_MAP.ref(settings.watch_namespace or settings.home_namespace, names.SLOT_TABLE)
    return Slots(caps, place, kube.get(place))
