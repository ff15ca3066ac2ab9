"""Children that outlast a Workspace, or that an earlier owner left behind."""

from ebbtide.api import names, runs
from ebbtide.api.kinds import SERVICE_ACCOUNT, WORKSPACE, Kind
from ebbtide.api.objects import Obj, finalizers, is_deleting
from ebbtide.concerns.workspace import access
from ebbtide.concerns.workspace.observe import Seen
from ebbtide.runtime import children, plan
from ebbtide.runtime.plan import Write


def inherited(seen: Seen, workspace: Obj) -> dict[Kind, Obj]:
    return {
        kind: child
        for kind, child in seen.children.items()
        if children.is_inherited(child)
        and not is_deleting(child)
        and (WORKSPACE.owner_of(child) or {}).get("uid") == workspace["metadata"]["uid"]
    }


def clear_leftovers(seen: Seen, workspace: Obj) -> list[Write]:
    """Adopting an earlier Workspace's children would race with the garbage collector."""
    return [
        write
        for kind, child in seen.children.items()
        if children.is_leftover(child, WORKSPACE, workspace)
        for write in plan.drop_finalizer(kind, child, names.RUN_FINALIZER)
        or ([] if is_deleting(child) else [plan.delete(kind, child)])
    ]


def let_go(seen: Seen) -> list[Write]:
    if any(map(runs.is_running, seen.updates)):
        return []
    free = [w for kind in access.KINDS for w in plan.drop_finalizer(kind, seen.children.get(kind), names.RUN_FINALIZER)]
    return [*_delete_unowned(seen.children.get(SERVICE_ACCOUNT)), *free]


def _delete_unowned(account: Obj | None) -> list[Write]:
    """The garbage collector will not take the account of a run. Only its finalizer shows that it is ours to delete."""
    if account is None or is_deleting(account) or account["metadata"].get("ownerReferences"):
        return []
    return [plan.delete(SERVICE_ACCOUNT, account)] if names.RUN_FINALIZER in finalizers(account) else []
