"""Reads all that a decision about one Workspace needs. The order of the reads matters."""

import time
from dataclasses import replace

from ebbtide.controllers.workspace import assignment, rbac
from ebbtide.controllers.workspace.observed import Children, Observed, RoleView
from ebbtide.controllers.workspace.pod.view import PodView, StatefulSetView
from ebbtide.controllers.workspace.settings import WorkspaceSettings
from ebbtide.kube.client import Kube
from ebbtide.kube.discovery import has_resource
from ebbtide.kube.kinds import (
    EVENT,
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
from ebbtide.kube.view import View
from ebbtide.pods import requests
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.state_record import StateRecordView
from ebbtide.resources.workspace.view import WorkspaceView
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.plan import Plan

_NEEDED_CHILDREN = (SERVICE_ACCOUNT, ROLE, ROLE_BINDING, STATEFUL_SET)


def observe(context: Context[WorkspaceSettings], key: Key) -> Observed:
    kube, (namespace, name) = context.kube, key
    if len(name) > names.MAX_WORKSPACE_NAME:
        return Observed(time.time(), kube.read(WorkspaceView, *key))
    # Children first: a write that is guarded by a child's version then cannot carry an older Workspace's spec.
    stateful_set = kube.cached.read(StatefulSetView, namespace, name + names.CHILD_SUFFIX)
    # A new Workspace is taken to have nothing yet. If it has, making a child conflicts, and the next attempt reads all.
    if not stateful_set and not context.conflicted and _is_new(workspace := kube.cached.read(WorkspaceView, *key)):
        return Observed(time.time(), workspace, is_new=True)
    children = _children(kube.cached, namespace, name + names.CHILD_SUFFIX, stateful_set)
    workspace = kube.read(WorkspaceView, *key)
    assigned = workspace.assignment.update if workspace and workspace.assignment else None
    updates = _updates(kube, key, workspace)
    is_gone = assigned and all(update.name != assigned for update in updates)
    state_record = _record_of_deleted(kube, key, assigned) if assigned and is_gone else None
    # The pod after the Updates: a claim by a pod that this read does not show is then a dead pod's.
    pod = kube.read(PodView, namespace, name + names.POD_SUFFIX)
    wanted = _wanted_by_stack(kube, key, updates)
    refusal = _pod_refusal(kube, stateful_set) if workspace and stateful_set and not pod else None
    can_resize = has_resource(kube, "v1", "pods/resize") if workspace and requests.for_runs(workspace) else None
    observed = Observed(time.time(), workspace, children, updates, pod, wanted, refusal, can_resize, state_record)
    return replace(observed, state_secrets=_state_secrets(kube, observed))


def rests_on(key: Key, observed: Observed, plan: Plan) -> list[Ref]:
    """Of what was read from the cache: the runs that have yet to end and, for more than a status, the children."""
    if observed.is_new or len(key.name) > names.MAX_WORKSPACE_NAME:
        return []
    runs = [update.ref for update in observed.updates if not update.is_complete]
    if all(write.verb == "status" for write in plan.writes):
        return runs
    children = [kind.ref(key.namespace, key.name + names.CHILD_SUFFIX) for kind in _NEEDED_CHILDREN]
    # Someone else's object of that name is not in the cache, and making ours would fail each time.
    is_stalled = observed.workspace is not None and observed.workspace.holds("Stalled")
    checked_by_write = {write.ref for write in plan.writes if not is_stalled}
    return [*runs, *(child for child in children if child not in checked_by_write)]


def _is_new(workspace: WorkspaceView | None) -> bool:
    return workspace is not None and not (workspace.status or workspace.finalizers or workspace.is_deleting)


def _children(kube: Kube, namespace: str, name: str, stateful_set: StatefulSetView | None) -> Children:
    def read(kind: Kind) -> View | None:
        return View(found, kind) if (found := kube.get(kind.ref(namespace, name))) else None

    return Children(
        account=read(SERVICE_ACCOUNT),
        role=kube.read(RoleView, namespace, name),
        role_binding=read(ROLE_BINDING),
        service=read(SERVICE),
        stateful_set=stateful_set,
    )


def _updates(kube: Kube, key: Key, workspace: WorkspaceView | None) -> list[UpdateView]:
    assigned = workspace.assignment.update if workspace and workspace.assignment else None
    # One that the cache lacks only starts later. But rights are released only if it is certain that nothing runs.
    lister = kube.cached if workspace and not workspace.is_deleting else kube
    updates = list(lister.read_all(UpdateView, key.namespace, labels=f"{names.PENDING_ON}={key.name}"))
    if assigned and is_name(assigned) and all(update.name != assigned for update in updates):
        updates += filter(None, [kube.read(UpdateView, key.namespace, assigned)])
    return sorted(updates, key=lambda update: (update.created_at, update.name))


def _record_of_deleted(kube: Kube, key: Key, update: str) -> StateRecordView | None:
    """A run loses its rights only once it has ended. Without them, its agent could never say so."""
    role = kube.read(RoleView, key.namespace, key.name + names.CHILD_SUFFIX)
    has_rights = role is not None and names.RUN_FINALIZER in role.finalizers and update in role.object_names
    return kube.read(StateRecordView, key.namespace, names.state_record(key.name)) if has_rights else None


def _wanted_by_stack(kube: Kube, key: Key, updates: list[UpdateView]) -> str | None:
    if not any(update.is_pending and update.belongs_to_stack for update in updates):
        return None
    stack = kube.read(StackView, *key)
    return stack.current_update.name if stack and stack.current_update else None


def _state_secrets(kube: Kube, observed: Observed) -> set[str]:
    """Where they most likely exist, looking costs the API server less than trying to make them."""
    workspace = observed.workspace
    run = assignment.next_run(observed, workspace) if workspace and not observed.current_run else None
    if not (workspace and run and names.EXPECTS_STATE in run.annotations and workspace.holds("Ready")):
        return set()
    wanted = rbac.state_secrets(workspace, run)
    return {name for name in wanted if kube.version_of(SECRET.ref(workspace.namespace, name))}


def _pod_refusal(kube: Kube, stateful_set: StatefulSetView) -> str | None:
    """Pod Security, quotas and a missing account show nowhere but in the StatefulSet's Events."""
    events = kube.items(EVENT, stateful_set.namespace, fields=f"involvedObject.uid={stateful_set.uid}")
    latest = max(events, key=lambda event: (event.get("lastTimestamp") or "", event["metadata"]["name"]), default=None)
    return latest["message"] if latest and latest.get("reason") == "FailedCreate" else None
