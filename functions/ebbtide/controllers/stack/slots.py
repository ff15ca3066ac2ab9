"""The cap on runs at once. A Stack draws a ticket, and runs once the ledger lists it.

The ledger is one ConfigMap that is only ever written conditionally, so no two invocations can hand out one slot.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.kube.kinds import CONFIG_MAP, Ref
from ebbtide.kube.objects import Obj, dig, label
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import Plan, Write

NAME = "slots"
WAKE = Wake(NAME, "", "all")


class Ticket(NamedTuple):
    drawn: str
    namespace: str
    name: str

    @classmethod
    def of(cls, stack: Obj) -> "Ticket":
        return cls(label(stack, names.TICKET) or "", stack["metadata"]["namespace"], stack["metadata"]["name"])

    def __str__(self) -> str:
        return " ".join(self)


def draw(now: float) -> str:
    return f"{round(now * 1000):015}"


def is_capped(settings: StackSettings) -> bool:
    return bool(settings.max_runs or settings.max_runs_per_namespace)


def has_slot(context: Context[StackSettings], stack: Obj) -> bool:
    ticket = Ticket.of(stack)
    return bool(ticket.drawn) and str(ticket) in _holders(context.kube.get(_ledger(context.settings)))


def reconcile(context: Context[StackSettings], key: Key) -> Plan:
    kube, settings = context.kube, context.settings
    if not is_capped(settings):
        return Plan()
    # The ledger first: a write that is guarded by its version then rests on tickets that are no older.
    if (ledger := kube.get(place := _ledger(settings))) is None:
        blank = CONFIG_MAP.new({"name": place.name, "annotations": {names.FORMAT: "1", names.KEEP: "true"}})
        return Plan([Write("apply", place, blank)], again=True)
    stacks = kube.items(STACK, settings.watch_namespace or "", labels=names.TICKET, metadata_only=True)
    before = _holders(ledger)
    after = allot(map(Ticket.of, stacks), before, settings.max_runs, settings.max_runs_per_namespace)
    if set(map(str, after)) == before:
        return Plan()
    write = Write("patch", place, {"data": {"holders": "\n".join(map(str, after))}}, ledger)
    return Plan([write], markers=[Wake("stack", new.namespace, new.name) for new in after if str(new) not in before])


def allot(tickets: Iterable[Ticket], holders: set[str], in_all: int, per_namespace: int) -> list[Ticket]:
    """Holders keep their slots, even past a cap that was lowered. Free slots go to the oldest tickets."""
    allotted: list[Ticket] = []
    taken: Counter[str] = Counter()
    for ticket in sorted(tickets, key=lambda ticket: (str(ticket) not in holders, ticket)):
        full = 0 < in_all <= len(allotted) or 0 < per_namespace <= taken[ticket.namespace]
        if str(ticket) in holders or not full:
            allotted.append(ticket)
            taken[ticket.namespace] += 1
    return allotted


def sweep_time(stack: Obj, now: float) -> float | None:
    return now if label(stack, names.TICKET) else None


def _ledger(settings: StackSettings) -> Ref:
    return CONFIG_MAP.ref(settings.watch_namespace or settings.home_namespace, names.LEDGER)


def _holders(ledger: Obj | None) -> set[str]:
    return set((dig(ledger, "data", "holders") or "").splitlines())
