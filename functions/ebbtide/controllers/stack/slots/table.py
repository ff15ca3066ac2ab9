"""The slot table: one ConfigMap that is always written conditionally, so no two invocations hand out one slot."""

from ebbtide.common.codec import Line
from ebbtide.controllers.stack import wakes
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.controllers.stack.slots.requests import SlotRequest, allot
from ebbtide.kube.kinds import CONFIG_MAP, Ref
from ebbtide.kube.objects import Obj, dig
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import Plan, Write

_ROW = Line(SlotRequest, "{made_at} {namespace} {name}", made_at=r"\S*")


def has_slot(context: Context[StackSettings], stack: StackView) -> bool | None:
    """None if runs are not capped."""
    if not _is_capped(context.settings):
        return None
    request = SlotRequest.of(stack)
    return bool(request.made_at) and request in _granted(context.kube.get(_place(context.settings)))


def reconcile(context: Context[StackSettings], key: Key) -> Plan:
    kube, settings = context.kube, context.settings
    if not _is_capped(settings):
        return Plan()
    # The table first: a write that is guarded by its version then rests on requests that are no older.
    if (stored := kube.get(place := _place(settings))) is None:
        blank = CONFIG_MAP.new({"name": place.name, "annotations": {names.FORMAT: "1", names.KEEP: "true"}})
        return Plan([Write("apply", place, blank)], again=True)
    stacks = kube.read_all(StackView, settings.watch_namespace or "", labels=names.SLOT_REQUEST, metadata_only=True)
    before = _granted(stored)
    after = allot(map(SlotRequest.of, stacks), before, settings.max_runs, settings.max_runs_per_namespace)
    if set(after) == before:
        return Plan()
    write = Write("patch", place, {"data": {"holders": "\n".join(map(_ROW.encode, after))}}, stored)
    return Plan([write], markers=[Wake(wakes.STACK, new.namespace, new.name) for new in after if new not in before])


def due(stack: StackView, now: float) -> float | None:
    return now if stack.labels.get(names.SLOT_REQUEST) else None


def _is_capped(settings: StackSettings) -> bool:
    return bool(settings.max_runs or settings.max_runs_per_namespace)


def _place(settings: StackSettings) -> Ref:
    return CONFIG_MAP.ref(settings.watch_namespace or settings.home_namespace, names.SLOT_TABLE)


def _granted(stored: Obj | None) -> set[SlotRequest]:
    return set(filter(None, map(_ROW.read, (dig(stored, "data", "holders") or "").splitlines())))
