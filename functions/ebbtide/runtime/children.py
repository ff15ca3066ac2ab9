"""Keeping a child as its parent wants it, with no write while it is."""

from contextlib import suppress
from typing import Any

from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import parse_quantity
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj, annotation, digest
from ebbtide.resources import names
from ebbtide.runtime.plan import Write


def ensure(kind: Kind, wanted: Obj, live: Obj | None) -> list[Write]:
    """An apply if the parent wants something new or the child has drifted. Read `live` before the parent."""
    if is_current(wanted, live) and contains(live, wanted):
        return []
    stamp = wanted["metadata"].get("annotations", {}) | {names.APPLIED: digest(wanted)}
    return [
        Write("apply", kind.ref_to(wanted), wanted | {"metadata": wanted["metadata"] | {"annotations": stamp}}, live)
    ]


def is_current(wanted: Obj, live: Obj | None) -> bool:
    """Whether `wanted` is what was applied last. Unlike a comparison, this notices a field that was dropped."""
    return annotation(live, names.APPLIED) == digest(wanted)


def is_inherited(live: Obj) -> bool:
    """Whether another controller, such as the Pulumi operator, made the child. An apply would keep its fields."""
    return bool(live["metadata"].get("ownerReferences")) and annotation(live, names.APPLIED) is None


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


def is_foreign(live: Obj, parent_kind: Kind, parent_name: str, label_key: str) -> bool:
    """Whether an object with our child's name is someone else's. An orphan with our label is ours to adopt."""
    if live["metadata"].get("ownerReferences"):
        return (parent_kind.owner_of(live) or {}).get("name") != parent_name
    return bool(live["metadata"].get("labels", {}).get(label_key) != parent_name)


def is_leftover(live: Obj, parent_kind: Kind, parent: Obj) -> bool:
    """Whether the child belonged to an earlier parent of the same name."""
    owner = parent_kind.owner_of(live)
    return owner is not None and owner["uid"] != parent["metadata"]["uid"]
