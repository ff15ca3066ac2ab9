"""The deletions that have a copy, and what has become of each."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import Kind
from ebbtide.resources import names
from ebbtide.resources.cleanup.deletion import DeletionRecord, DeletionView, part_name

_TIME = attrgetter("record.at")


class Entry(NamedTuple):
    #: That of the Deletion.
    name: str
    expires_at: int
    record: DeletionRecord
    #: Also those of its further parts, and of earlier attempts.
    all_names: list[str]


def read(kube: Kube) -> list[Entry]:
    """Oldest first. An attempt that was cut short leaves a copy too, and the last one of an object counts."""
    found = kube.read_all(DeletionView, labels=f"{names.EXPIRES}>0", metadata_only=True)
    newest: dict[str, Entry] = {}
    for entry in sorted(
        (Entry(each.name, each.expires_at, each.record, []) for each in found if each.record), key=_TIME
    ):
        earlier = newest.pop(uid := entry.record.subject.uid, entry).all_names
        parts = [part_name(entry.name, number) for number in range(entry.record.parts)]
        newest[uid] = entry._replace(all_names=earlier + parts)
    return list(newest.values())


def outcomes(kube: Kube, entries: Sequence[Entry]) -> dict[str, str]:
    """By UID. A copy is stored before its delete, so only the cluster can tell whether that followed."""
    found = {entry.record.subject.uid: "deleted" for entry in entries}
    places: dict[Kind, set[str]] = {}
    for subject in (entry.record.subject for entry in entries):
        places.setdefault(subject.as_kind, set()).add(subject.namespace)
    for kind, namespaces in places.items():
        for obj in _existing(kube, kind, namespaces.pop() if len(namespaces) == 1 else ""):
            if obj.uid in found:
                found[obj.uid] = "terminating" if obj.is_deleting else "not deleted"
            elif (original := obj.annotations.get(names.RESTORED_FROM)) in found:
                found[original] = "restored"
    return found


def _existing(kube: Kube, kind: Kind, namespace: str) -> Iterator[ObjectView]:
    with suppress(ApiError):  # The kind may be gone, or not ours to list.
        yield from (ObjectView(each, kind) for each in kube.items(kind, namespace, metadata_only=True))
