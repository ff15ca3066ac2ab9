"""How a Workspace labels its children, and what becomes of those that outlast it or that an earlier owner left."""

from ebbtide import takeover
from ebbtide.controllers.workspace.observed import Observed
from ebbtide.kube.objects import Obj
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.workspace.view import WorkspaceView
from ebbtide.runtime import children, plan
from ebbtide.runtime.plan import Write


def child_metadata(workspace: WorkspaceView) -> Obj:
    return {
        "name": workspace.child_name,
        "namespace": workspace.namespace,
        "labels": child_labels(workspace),
        "ownerReferences": [workspace.owner_reference()],
    }


def child_labels(workspace: WorkspaceView) -> dict[str, str]:
    return {"auto.pulumi.com/component": "workspace", names.WORKSPACE_LABEL: workspace.name}


def inherited(observed: Observed, workspace: WorkspaceView) -> list[View]:
    """The children that the Pulumi operator made for this Workspace."""
    return [
        child
        for child in observed.children
        if takeover.is_inherited(child) and child.is_owned_by(workspace) and not child.is_deleting
    ]


def clear_leftovers(observed: Observed, workspace: WorkspaceView) -> list[Write]:
    """Adopting an earlier Workspace's children would race with the garbage collector."""
    writes = []
    for child in observed.children:
        if children.is_leftover(child, workspace):
            delete = [] if child.is_deleting else [plan.delete(child)]
            writes += plan.drop_finalizer(child, names.RUN_FINALIZER) or delete
    return writes


def release(observed: Observed) -> list[Write]:
    """Lets the agent's rights go with a deleted Workspace, once nothing runs."""
    if observed.running:
        return []
    # The Role's finalizer first, as it is what says that the agent can still report.
    writes = [
        *plan.drop_finalizer(observed.children.role, names.RUN_FINALIZER),
        *_delete_unowned(observed.children.account),
    ]
    for child in (observed.children.account, observed.children.role_binding):
        writes += plan.drop_finalizer(child, names.RUN_FINALIZER)
    return writes


def _delete_unowned(account: View | None) -> list[Write]:
    """The garbage collector will not take the account of a run. Only its finalizer shows that it is ours to delete."""
    if account is None or account.is_deleting or account.has_owner:
        return []
    return [plan.delete(account)] if names.RUN_FINALIZER in account.finalizers else []
