"""From a copy to a manifest that the API server takes as new, and that starts nothing a second time."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.kube.kinds import CLAIM, CRD, JOB, NAMESPACE, POD, SECRET, SERVICE, VOLUME
from ebbtide.kube.objects import Obj, dig
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, WORKSPACE

_WRITTEN_BY_USERS = ("name", "namespace", "labels", "annotations", "finalizers", "ownerReferences")
_JOB_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")
_BINDING = ("pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-provisioner")
#: What others need comes first. A quota comes last, as it refuses everything until it has been counted.
_FIRST = (CRD.name, NAMESPACE.name, "ServiceAccount", SECRET.name, "ConfigMap", VOLUME.name, CLAIM.name, "Role")
_LAST = (POD.name, WORKSPACE.name, STACK.name, "ResourceQuota")


class Manifest(NamedTuple):
    body: Obj
    #: What the user should know of the result.
    note: str = ""


def in_order(objects: Sequence[ObjectView]) -> list[ObjectView]:
    """Owners come before what they own."""
    by_uid = {obj.uid: obj for obj in objects}

    def depth(obj: ObjectView) -> int:
        seen = {obj.uid}
        while owner := next((uid for uid in obj.owner_uids if uid in by_uid and uid not in seen), None):
            seen.add((obj := by_uid[owner]).uid)
        return len(seen)

    def place(obj: ObjectView) -> tuple[int, int]:
        order = (*_FIRST, "", *_LAST)
        holder = by_uid.get(f"/{obj.namespace}")
        return depth(obj) + (depth(holder) - 1 if holder else 0), order.index(
            obj.kind.name if obj.kind.name in order else ""
        )

    by_uid |= {f"/{obj.name}": obj for obj in objects if obj.kind == NAMESPACE}
    return sorted(objects, key=place)


def as_new(obj: ObjectView, *, volume_exists: bool = False) -> Manifest:
    body = copy.deepcopy({field: value for field, value in obj.raw.items() if field != "status"})
    body["metadata"] = {field: value for field, value in body["metadata"].items() if field in _WRITTEN_BY_USERS}
    if obj.kind == CLAIM:
        return Manifest(body, _claim(body, volume_exists=volume_exists))
    adjust = {SERVICE: _service, POD: _pod, JOB: _job, VOLUME: _volume, SECRET: _secret, STACK: _stack}.get(obj.kind)
    return Manifest(body, (adjust and adjust(body, obj)) or "")


def _service(body: Obj, was: ObjectView) -> str | None:
    if body["spec"].get("clusterIP") != "None":
        _drop(body["spec"], "clusterIP", "clusterIPs", "healthCheckNodePort")
    return None


def _pod(body: Obj, was: ObjectView) -> str | None:
    _drop(body["spec"], "nodeName", "ephemeralContainers")
    if was.phase not in ("Succeeded", "Failed"):
        return None
    body["spec"]["schedulingGates"] = [{"name": names.FINISHED_GATE}]
    return "it had ended, so a scheduling gate holds it"


def _job(body: Obj, was: ObjectView) -> str | None:
    if not body["spec"].get("manualSelector"):
        _drop(body["spec"], "selector")
        for part in (body, body["spec"]["template"]):
            _drop(dig(part, "metadata", "labels"), *_JOB_LABELS)
    if not (was.holds("Complete") or was.holds("Failed")):
        return None
    body["spec"]["suspend"] = True
    return "it had ended, so it is suspended"


def _claim(body: Obj, *, volume_exists: bool) -> str:
    annotations = body["metadata"].get("annotations", {})
    _drop(annotations, *(key for key in annotations if key.startswith(_BINDING)))
    if volume_exists:
        return f"to get its data back, remove the claimRef of {VOLUME.name} {body['spec']['volumeName']}"
    return "its volume is gone, so it comes back empty" if body["spec"].pop("volumeName", None) else ""


def _volume(body: Obj, was: ObjectView) -> str | None:
    _drop(body["spec"].get("claimRef"), "uid", "resourceVersion")
    return "its disk may be gone"


def _secret(body: Obj, was: ObjectView) -> str | None:
    if body.get("type") != "kubernetes.io/service-account-token":
        return None
    _drop(body, "data")
    _drop(body["metadata"]["annotations"], "kubernetes.io/service-account.uid")
    return "it gets a new token"


def _stack(body: Obj, was: ObjectView) -> str | None:
    return "it runs, and makes anew what was destroyed"


def _drop(mapping: Obj | None, *keys: str) -> None:
    for key in keys:
        (mapping or {}).pop(key, None)
