"""Reads all that a decision about one node needs. The order of the reads matters."""

import time
from collections import defaultdict
from collections.abc import Iterable

from ebbtide.controllers.scratch.eviction import protection
from ebbtide.controllers.scratch.eviction.observed import Observed
from ebbtide.controllers.scratch.eviction.protection import IdleWorkspace, Protections
from ebbtide.controllers.scratch.eviction.view import DisruptionBudgetView
from ebbtide.controllers.scratch.nodes.observe import read_policies, read_usage
from ebbtide.controllers.scratch.nodes.pressure import pressures
from ebbtide.controllers.scratch.nodes.usage import PodUsage
from ebbtide.controllers.scratch.nodes.view import NodeView
from ebbtide.controllers.scratch.settings import ScratchSettings
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import is_name
from ebbtide.resources import names
from ebbtide.resources.scratch.schema import policy_for
from ebbtide.resources.scratch.view import ScratchPressureView
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView
from ebbtide.runtime.controller import Context


def observe(context: Context[ScratchSettings], name: str) -> Observed:
    kube = context.kube
    # The record first: a write that its version guards then cannot rest on stats from before another's action.
    record, node = kube.read(ScratchPressureView, "", name), kube.read(NodeView, "", name)
    policies = read_policies(kube)
    if node is None or (policy := policy_for(node.labels, policies)) is None or policy.problem:
        return Observed(time.time(), record)
    usage = read_usage(context, node, policies)
    if record is None:
        return Observed(time.time(), record, node, usage)
    if (status := record.status_under(policy)).leaving:
        return Observed(time.time(), record, node, usage, delete_is_stale=_is_delete_stale(kube, record))
    candidates = usage.pods if pressures(usage, status.signals) else ()
    return Observed(time.time(), record, node, usage, read_protections(kube, candidates))


def read_protections(kube: Kube, pods: Iterable[PodUsage]) -> Protections:
    found, by_namespace = Protections(), defaultdict(list)
    for pod in pods:
        if not pod.protection and pod.used is not None:
            by_namespace[pod.namespace].append(pod)
    for namespace, neighbours in by_namespace.items():
        budgets = list(kube.read_all(DisruptionBudgetView, namespace))
        found.reasons.update({pod.uid: why for pod in neighbours if (why := protection.from_budgets(pod, budgets))})
        _add_workspaces(kube, namespace, [pod for pod in neighbours if pod.workspace is not None], found)
    return found


def _add_workspaces(kube: Kube, namespace: str, pods: list[PodUsage], found: Protections) -> None:
    """Workspaces are read first. Any run that the later reads miss then changes the version that guards the delete."""
    candidates = {}
    for pod in pods:
        name = pod.workspace or ""
        workspace = kube.read(WorkspaceView, namespace, name) if _is_pod_of(pod, name) else None
        stack = kube.read(StackView, namespace, name) if workspace else None
        if why := protection.from_workspace(workspace, stack):
            found.reasons[pod.uid] = why
        elif workspace and stack:
            candidates[name] = pod.uid, IdleWorkspace(workspace, stack)
    updates = defaultdict(list)
    for update in kube.read_all(UpdateView, namespace) if candidates else ():
        if update.workspace_name in candidates:
            updates[update.workspace_name].append(update)
    for name, (uid, idle) in candidates.items():
        if why := protection.from_updates(updates[name]):
            found.reasons[uid] = why
        else:
            found.idle[uid] = idle


def _is_pod_of(pod: PodUsage, workspace: str) -> bool:
    return is_name(workspace) and pod.name == workspace + names.POD_SUFFIX


def _is_delete_stale(kube: Kube, record: ScratchPressureView) -> bool:
    """The same Workspace lives on in another version. In the same version, the delete may still be on its way."""
    if (expected := record.workspace_version) is None or (pod := record.pod) is None:
        return False
    found = kube.read(WorkspaceView, pod.namespace, pod.name.removesuffix(names.POD_SUFFIX))
    if found is None or found.is_deleting:
        return False
    return found.uid == expected.uid and found.resource_version != expected.resource_version
