"""Children that outlast a Workspace, or that an earlier owner left behind."""

from ebbtide import takeover
from ebbtide.controllers.workspace import access
from ebbtide.controllers.workspace.observe import Seen
from ebbtide.kube.kinds import SERVICE_ACCOUNT, Kind
from ebbtide.kube.objects import Obj, finalizers, is_deleting
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import WORKSPACE
from ebbtide.resources.update import runs
from ebbtide.runtime import children, plan
from ebbtide.runtime.plan import Write


def inherited(seen: Seen, workspace: Obj) -> dict[Kind, Obj]:
    return {
        kind: child
        for kind, child in seen.children.items()
        if takeover.is_inherited(View(child, kind))
        and not is_deleting(child)
        and (WORKSPACE.owner_of(child) or {}).get("uid") == workspace["metadata"]["uid"]
    }


def clear_leftovers(seen: Seen, workspace: Obj) -> list[Write]:
    """Adopting an earlier Workspace's children would race with the garbage collector."""
    return [
        write
        for kind, child in seen.children.items()
        if children.is_leftover(View(child, kind), View(workspace, WORKSPACE))
        for write in plan.drop_finalizer(View(child, kind), names.RUN_FINALIZER)
        or ([] if is_deleting(child) else [plan.delete(View(child, kind))])
    ]


def let_go(seen: Seen) -> list[Write]:
    if any(map(runs.is_running, seen.updates)):
        return []
    free = [
        w
        for kind in access.KINDS
        for w in plan.drop_finalizer(
            View(seen.children[kind], kind) if kind in seen.children else None, names.RUN_FINALIZER
        )
    ]
    return [*_delete_unowned(seen.children.get(SERVICE_ACCOUNT)), *free]


def _delete_unowned(account: Obj | None) -> list[Write]:
    """The garbage collector will not take the account of a run. Only its finalizer shows that it is ours to delete."""
    if account is None or is_deleting(account) or account["metadata"].get("ownerReferences"):
        return []
    return [plan.delete(View(account, SERVICE_ACCOUNT))] if names.RUN_FINALIZER in finalizers(account) else []
