"""Reads all that a decision about one Workspace needs. The order of the reads matters."""

import time
from dataclasses import dataclass, field

from ebbtide.controllers.workspace.settings import WorkspaceSettings
from ebbtide.kube.client import Kube
from ebbtide.kube.discovery import has_resource
from ebbtide.kube.kinds import (
    EVENT,
    POD,
    ROLE,
    ROLE_BINDING,
    SECRET,
    SERVICE,
    SERVICE_ACCOUNT,
    STATEFUL_SET,
    Kind,
    Ref,
    is_name,
)
from ebbtide.kube.objects import Obj, annotation, dig, finalizers, is_deleting
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE
from ebbtide.resources.update import runs
from ebbtide.runtime.controller import Context

CHILD_KINDS = (SERVICE_ACCOUNT, ROLE, ROLE_BINDING, SERVICE, STATEFUL_SET)


@dataclass(frozen=True)
class Seen:
    now: float
    workspace: Obj | None
    children: dict[Kind, Obj] = field(default_factory=dict)
    #: Those that are pending here or assigned, oldest first.
    updates: list[Obj] = field(default_factory=list)
    pod: Obj | None = None
    #: The Update that the Stack of the same name is waiting for.
    wanted_by_stack: str | None = None
    #: Why the StatefulSet could not make its pod.
    pod_refusal: str | None = None
    #: Whether the cluster resizes pods in place. None leaves the pod's size alone.
    can_resize: bool | None = None
    #: The state record, if the assigned Update is gone.
    record: Obj | None = None


def observe(context: Context[WorkspaceSettings], ref: Ref) -> Seen:
    kube, namespace = context.kube, ref.namespace
    if len(ref.name) > names.MAX_WORKSPACE_NAME:
        return Seen(time.time(), kube.get(ref))
    # Children first: a write that is guarded by a child's version then cannot carry an older Workspace's wishes.
    stateful_set = kube.get(STATEFUL_SET.ref(namespace, child_name := ref.name + names.CHILD_SUFFIX))
    # A new Workspace is taken to have nothing yet. If it has, making a child conflicts, and the next pass reads all.
    if not stateful_set and not context.conflicted and _is_new(workspace := kube.get(ref)):
        return Seen(time.time(), workspace)
    found = {kind: kube.get(kind.ref(namespace, child_name)) for kind in CHILD_KINDS if kind != STATEFUL_SET}
    found[STATEFUL_SET] = stateful_set
    children = {kind: child for kind, child in found.items() if child}
    workspace = kube.get(ref)
    updates = _updates(kube, ref, assignment := runs.Assignment.of(workspace))
    is_gone = assignment and all(update["metadata"]["name"] != assignment.update for update in updates)
    record = kube.get(SECRET.ref(namespace, names.state_record(ref.name))) if is_gone else None
    # The pod after the Updates: a claim by a pod that this read does not show is then a dead pod's.
    pod = kube.get(POD.ref(namespace, ref.name + names.POD_SUFFIX))
    wanted = None
    if any(runs.is_waiting(update) and runs.belongs_to_stack(update) for update in updates):
        wanted = dig(kube.get(STACK.ref(namespace, ref.name)), "status", "currentUpdate", "name")
    refusal = _pod_refusal(kube, children[STATEFUL_SET]) if workspace and not pod and STATEFUL_SET in children else None
    can_resize = has_resource(kube, "v1", "pods/resize") if annotation(workspace, names.RUN_REQUESTS) else None
    return Seen(time.time(), workspace, children, updates, pod, wanted, refusal, can_resize, record)


def _is_new(workspace: Obj | None) -> bool:
    return workspace is not None and not (workspace.get("status") or finalizers(workspace) or is_deleting(workspace))


def _updates(kube: Kube, ref: Ref, assignment: runs.Assignment | None) -> list[Obj]:
    pending = {
        u["metadata"]["name"]: u for u in kube.items(UPDATE, ref.namespace, labels=f"{names.PENDING_ON}={ref.name}")
    }
    unlisted = assignment and assignment.update not in pending and is_name(assignment.update)
    if assignment and unlisted and (assigned := kube.get(UPDATE.ref(ref.namespace, assignment.update))):
        pending[assignment.update] = assigned
    return sorted(pending.values(), key=lambda u: (u["metadata"]["creationTimestamp"], u["metadata"]["name"]))


def _pod_refusal(kube: Kube, stateful_set: Obj) -> str | None:
    """Pod Security, quotas and a missing account show nowhere but in the StatefulSet's Events."""
    metadata = stateful_set["metadata"]
    events = kube.items(EVENT, metadata["namespace"], fields=f"involvedObject.uid={metadata['uid']}")
    latest = max(events, key=lambda event: (event.get("lastTimestamp") or "", event["metadata"]["name"]), default=None)
    return latest["message"] if latest and latest.get("reason") == "FailedCreate" else None
