"""Keeping a child as its parent wants it, with no write while it is."""

from contextlib import suppress
from typing import Any

from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import parse_quantity
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj, digest
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.runtime.plan import Write


def ensure(kind: Kind, wanted: Obj, live: View | None) -> list[Write]:
    """An apply if the parent wants something new or the child has drifted. Read `live` before the parent."""
    if live and is_current(wanted, live) and contains(live.raw, wanted):
        return []
    stamp = wanted["metadata"].get("annotations", {}) | {names.APPLIED: digest(wanted)}
    stamped = wanted | {"metadata": wanted["metadata"] | {"annotations": stamp}}
    return [Write("apply", kind.ref_to(wanted), stamped, live.raw if live else None)]


def is_current(wanted: Obj, live: View) -> bool:
    """Whether `wanted` is what was applied last. Unlike a comparison, this catches a field that was dropped."""
    return live.annotations.get(names.APPLIED) == digest(wanted)


def is_foreign(live: View, parent: View, label_key: str) -> bool:
    """Whether an object with our child's name is someone else's. An orphan with our label is ours to adopt."""
    if not live.has_owner:
        return live.labels.get(label_key) != parent.name
    return (owner := live.owner(parent.kind)) is None or owner.name != parent.name


def is_leftover(live: View, parent: View) -> bool:
    """Whether the child belonged to an earlier parent of the same name."""
    return (owner := live.owner(parent.kind)) is not None and owner.uid != parent.uid


def contains(live: Any, wanted: Any) -> bool:
    """Whether `live` says all that `wanted` does, allowing for what the API server adds, omits and rewrites."""
    if isinstance(wanted, dict):
        return isinstance(live or {}, dict) and all(contains((live or {}).get(k), v) for k, v in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        rest = iter(live)
        return all(any(contains(found, item) for found in rest) for item in wanted)
    if live == wanted or (live is None and not wanted):
        return True
    with suppress(BadInput):
        return parse_quantity(live) == parse_quantity(wanted)
    return False
