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
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj, dig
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

    def manifest(self, obj: ObjectView) -> manifests.Manifest:
        volume = obj.spec.get("volumeName") if obj.kind == CLAIM else None
        return manifests.as_new(obj, volume_exists=bool(volume and self.kube.get(VOLUME.ref("", volume))))

    def restore(self, objects: Sequence[ObjectView]) -> Iterator[Result]:
        """The others follow only if the first is back: one that has its name by now may be somebody else's."""
        first = objects[0]
        yield (result := self._restore(first))
        if result.outcome in (FAILED, "exists"):
            return
        uids = {obj.uid for obj in objects}
        for obj in (each for each in manifests.in_order(objects) if each is not first):
            if obj.controller_uid in uids:
                yield Result(obj.full_name, "left out", "its controller makes a new one")
            else:
                yield self._restore(obj, in_new_namespace=result.outcome == "restored" and first.kind == NAMESPACE)

    def _restore(self, obj: ObjectView, *, in_new_namespace: bool = False) -> Result:
        if obj.kind == UPDATE:
            return Result(obj.full_name, "left out", "it would run again; --print shows it")
        try:
            body, note = self.manifest(obj)
            marks = {names.RESTORED_FROM: obj.uid, names.KEEP_UNTIL: self.keep_until}
            body = merge(body, {"metadata": {"annotations": marks, "ownerReferences": self._owners(obj) or None}})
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
        try:
            if not self.dry_run:
                self.kube.create(obj.kind, body)
                self._await_kind(obj)
                return None
        except ApiError as error:
            if error.code != 409 and self._get(obj.kind, obj.namespace, obj.name) is None:
                raise
        return self._get(obj.kind, obj.namespace, obj.name)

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


def _beside(obj: ObjectView, present: ObjectView) -> Result:
    if present.is_deleting:
        return Result(obj.full_name, FAILED, "it is still being deleted; try again when it is gone")
    if present.annotations.get(names.RESTORED_FROM) == obj.uid:
        return Result(obj.full_name, "is back")
    return Result(obj.full_name, "exists", "it was not deleted" if present.uid == obj.uid else "it is left as it is")
