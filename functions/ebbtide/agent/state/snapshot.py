"""What a state file of either engine says about itself and its resources."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from ebbtide.common.errors import BadInput
from ebbtide.kube.objects import Obj, dig, digest

_PULUMI_ROOT = "pulumi:pulumi:Stack"


@dataclass(frozen=True)
class Identity:
    """Pulumi has no lineage or serial. For it they are when the stack first ran, and when its state was saved."""

    lineage: str = ""
    serial: int = 0
    resources: int = 0
    #: Of the resources. OpenTofu gives a state a new lineage when it is moved to an empty backend.
    digest: str = ""

    def is_later_than(self, other: "Identity") -> bool:
        return self.lineage == other.lineage and self.serial > other.serial

    def __str__(self) -> str:
        return f"lineage {self.lineage}, serial {self.serial}, {self.resources} resource{'s' * (self.resources != 1)}"


class Resource(NamedTuple):
    address: str
    type: str
    id: str = ""


@dataclass(frozen=True)
class Snapshot:
    identity: Identity
    resources: tuple[Resource, ...] = ()
    #: Creates that Pulumi began, and did not see end.
    pending: tuple[Resource, ...] = ()


def read(state: bytes) -> Snapshot:
    """An encrypted state shows only its lineage and serial, and is taken to have a resource."""
    if not state.strip():
        return Snapshot(Identity())
    try:
        document = json.loads(state)
        return _of_pulumi(document["deployment"] or {}) if "deployment" in document else _of_tofu(document)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BadInput("it is neither a state of OpenTofu nor an export of a Pulumi stack") from None


def as_engines_read(saved: bytes) -> bytes:
    """Without the BOM that an editor on Windows may give a file."""
    with suppress(UnicodeError):
        if text := saved.decode("utf-8-sig").strip():
            return f"{text}\n".encode()
    raise BadInput("it is empty, or not UTF-8 text")


def has_resources(state: bytes) -> bool:
    """State that we cannot read is taken to have some."""
    try:
        return read(state).identity.resources > 0
    except BadInput:
        return True


def may_replace(state: bytes, stored: bytes) -> bool:
    try:
        new, old = read(state).identity, read(stored).identity
    except BadInput:
        return False
    return bool(state) and (stored in (b"", state) or new.is_later_than(old))


def is_pulumi_resource(entry: Obj) -> bool:
    """Whether it stands for something real that the stack manages, unlike a component or a provider."""
    return bool(entry.get("custom")) and not entry.get("external") and not entry["type"].startswith("pulumi:")


def _of_tofu(document: Obj) -> Snapshot:
    lineage, serial = str(document["lineage"]), int(document["serial"])
    if "encrypted_data" in document:
        return Snapshot(Identity(lineage, serial, resources=1))
    found = list(_tofu_instances(document))
    contents = digest(sorted(digest(*each) for each in found))
    return Snapshot(Identity(lineage, serial, len(found), contents), tuple(resource for resource, _ in found))


def _tofu_instances(document: Obj) -> Iterator[tuple[Resource, Obj]]:
    for block in document.get("resources") or ():
        name = ".".join(filter(None, (block.get("module"), block["type"], block["name"])))
        for instance in block["instances"] if block["mode"] == "managed" else ():
            key = f"[{json.dumps(instance['index_key'], ensure_ascii=False)}]" if "index_key" in instance else ""
            attributes = instance.get("attributes") or {}
            yield Resource(name + key, block["type"], str(attributes.get("id") or "")), attributes


def _of_pulumi(deployment: Obj) -> Snapshot:
    entries, saved = deployment.get("resources") or [], dig(deployment, "manifest", "time")
    lineage = next((str(each.get("created") or each["urn"]) for each in entries if each["type"] == _PULUMI_ROOT), "")
    serial = max(0, round(datetime.fromisoformat(saved).timestamp() * 1000)) if saved else 0
    begun = [each["resource"] for each in deployment.get("pending_operations") or () if each["type"] == "creating"]
    resources, pending = (
        tuple(
            Resource(each["urn"], each["type"], str(each.get("id", ""))) for each in group if is_pulumi_resource(each)
        )
        for group in (entries, begun)
    )
    return Snapshot(Identity(lineage, serial, len(resources), digest(sorted(resources))), resources, pending)
