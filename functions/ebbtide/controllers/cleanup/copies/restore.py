"""Makes objects anew from their copies. It overwrites nothing, so it can be repeated."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ebbtide.common.errors import EbbtideError
from ebbtide.controllers.cleanup.copies import manifests, sealing
from ebbtide.controllers.cleanup.copies.history import Entry
from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.kube import discovery
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import CLAIM, CRD, NAMESPACE, SERVICE_ACCOUNT, VOLUME, Kind
from ebbtide.kube.objects import Obj, compact, dig
from ebbtide.resources import names
from ebbtide.resources.cleanup.deletion import DeletionView, part_name
from ebbtide.resources.kinds import UPDATE

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

FAILED = "failed"
_ESTABLISH_SECONDS = 30


class Result(NamedTuple):
    name: str
    outcome: str
    note: str = ""


@dataclass
class Restorer:
    kube: Kube
    home: str
    #: The value of `ebbtide.dev/keep-until` for what is restored.
    keep_until: str
    dry_run: bool = False
    _kinds: dict[tuple[str, str], Kind] = field(default_factory=dict)

    def open(self, entry: Entry) -> list[ObjectView]:
        """The object that was deleted, and then what went with it."""
        parts = [self.kube.read(DeletionView, "", part_name(entry.name, each)) for each in range(entry.record.parts)]
        if not all(parts):
            raise EbbtideError(f"the copy of {entry.record.subject} has expired, or a part of it was deleted")
        return list(sealing.unseal(self._key, "".join(part.copy for part in parts if part)))

    def printable(self, objects: Sequence[ObjectView]) -> list[Obj]:
        """What `restore` would make, and the first in any case."""
        return [self._manifest(obj).body for obj, why_not in _in_turn(objects) if obj is objects[0] or not why_not]

    def restore(self, objects: Sequence[ObjectView]) -> Iterator[Result]:
        """The others follow only if the first is back: one that has its name by now may be somebody else's."""
        in_new_namespace = False
        for obj, why_not in _in_turn(objects):
            result = Result(obj.full_name, "left out", why_not) if why_not else self._restore(obj, in_new_namespace)
            yield result
            if obj is objects[0]:
                if result.outcome in (FAILED, "exists", "left out"):
                    return
                in_new_namespace = result.outcome == "restored" and obj.kind == NAMESPACE

    def _manifest(self, obj: ObjectView) -> manifests.Manifest:
        volume = obj.spec.get("volumeName") if obj.kind == CLAIM else None
        body, note = manifests.as_new(obj, volume_exists=bool(volume and self.kube.get(VOLUME.ref("", volume))))
        body["metadata"].pop("ownerReferences", None)
        marks = {names.RESTORED_FROM: obj.uid, names.KEEP_UNTIL: self.keep_until}
        body["metadata"] |= compact(
            annotations={**body["metadata"].get("annotations", {}), **marks}, ownerReferences=self._owners(obj)
        )
        return manifests.Manifest(body, note)

    def _restore(self, obj: ObjectView, in_new_namespace: bool) -> Result:
        try:
            body, note = self._manifest(obj)
            if (present := self._create(obj, body)) is None:
                return Result(obj.full_name, "would restore" if self.dry_run else "restored", note)
            if in_new_namespace and (obj.kind, obj.name) == (SERVICE_ACCOUNT, "default"):  # Kubernetes was quicker.
                self.kube.patch(obj.ref, body)
                return Result(obj.full_name, "restored")
            return _beside(obj, present)
        except EbbtideError as error:
            if isinstance(error, ApiError) and not error.code:
                raise
            return Result(obj.full_name, FAILED, str(error))

    def _create(self, obj: ObjectView, body: Obj) -> ObjectView | None:
        """The object that has its name, if there is one."""
        if self.dry_run:
            return self._get(obj.kind, obj.namespace, obj.name)
        try:
            self.kube.create(obj.kind, body)
        except ApiError:
            if (present := self._get(obj.kind, obj.namespace, obj.name)) is None:
                raise
            return present
        self._await_kind(obj)
        return None

    def _owners(self, obj: ObjectView) -> list[Obj]:
        """Those that exist, by their present UIDs. With one that is gone, Kubernetes would delete the object again."""
        present = []
        for owner in dig(obj.raw, "metadata", "ownerReferences") or ():
            try:
                named = owner["apiVersion"], owner["kind"]
                kind = self._kinds[named] = self._kinds.get(named) or discovery.find_kind(self.kube, *named)
            except discovery.UnknownKind:
                continue
            if (found := self._get(kind, obj.namespace, owner["name"])) and not found.is_deleting:
                present.append(owner | {"uid": found.uid})
        return present

    def _await_kind(self, obj: ObjectView) -> None:
        give_up_at = time.monotonic() + _ESTABLISH_SECONDS
        while obj.kind == CRD and time.monotonic() < give_up_at:
            if (found := self._get(CRD, "", obj.name)) and found.holds("Established"):
                return
            time.sleep(0.1)

    def _get(self, kind: Kind, namespace: str, name: str) -> ObjectView | None:
        try:
            found = self.kube.get(kind.ref(namespace, name))
        except ApiError as error:
            if error.code != 404:  # Its namespace or its CRD may be yet to come.
                raise
            return None
        return ObjectView(found, kind) if found else None

    @cached_property
    def _key(self) -> "Fernet":
        return sealing.read_key(self.kube, self.home)


def _in_turn(objects: Sequence[ObjectView]) -> Iterator[tuple[ObjectView, str]]:
    """Each with the reason to leave it out, if there is one."""
    first, uids, left_out = objects[0], {obj.uid for obj in objects}, set[str]()
    for obj in [first, *(each for each in manifests.in_order(objects) if each is not first)]:
        why_not = "it would run again" if obj.kind == UPDATE else ""
        if obj is not first and (
            obj.controller_uid in uids or (obj.owner_uids and left_out.issuperset(obj.owner_uids))
        ):
            why_not = "its owner makes a new one"
        if why_not:
            left_out.add(obj.uid)
        yield obj, why_not


def _beside(obj: ObjectView, present: ObjectView) -> Result:
    if present.is_deleting:
        return Result(obj.full_name, FAILED, "it is still being deleted; try again when it is gone")
    if present.annotations.get(names.RESTORED_FROM) == obj.uid:
        return Result(obj.full_name, "is back")
    return Result(obj.full_name, "exists", "it was not deleted" if present.uid == obj.uid else "it is left as it is")
