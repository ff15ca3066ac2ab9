"""The `workspace` function: gives a Workspace its pod and rights, and hands it one Update at a time."""

from ebbtide.controllers.workspace.decide import decide
from ebbtide.controllers.workspace.observe import observe
from ebbtide.controllers.workspace.resizing import ENLARGED
from ebbtide.controllers.workspace.settings import WorkspaceSettings
from ebbtide.kube import conditions
from ebbtide.kube.kinds import (
    CONFIG_MAP,
    EVENT,
    POD,
    ROLE,
    ROLE_BINDING,
    SECRET,
    SERVICE,
    SERVICE_ACCOUNT,
    STATEFUL_SET,
)
from ebbtide.kube.objects import Obj, annotation, dig, is_deleting, is_observed, label
from ebbtide.kube.rbac import MANAGE, WATCH, allow
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import (
    PROGRAM,
    STACK,
    UPDATE,
    WORKSPACE,
)
from ebbtide.resources.update import asks, runs
from ebbtide.runtime.controller import Context, Controller, Key, Reconciler, Watch
from ebbtide.runtime.plan import Plan


def reconcile(context: Context[WorkspaceSettings], key: Key) -> Plan:
    ref = WORKSPACE.ref(*key)
    return decide(observe(context, ref), context.settings)


def _wishes(workspace: Obj) -> object:
    return workspace["metadata"]["generation"], [
        annotation(workspace, key) for key in (*names.PASSED_TO_WORKSPACE, names.RUN_REQUESTS)
    ]


def _unsettled(workspace: Obj, now: float) -> float | None:
    idle = is_observed(workspace) and conditions.holds(workspace, "Ready") and not runs.Assignment.of(workspace)
    return None if idle and not is_deleting(workspace) and not conditions.holds(workspace, ENLARGED) else now


def _rollout(stateful_set: Obj) -> object:
    observed = dig(stateful_set, "status", "observedGeneration")
    return (stateful_set["metadata"]["generation"], observed) if observed else None


def _health(pod: Obj) -> object:
    status = pod.get("status", {})
    states = [(c["type"], c["status"], c.get("message")) for c in status.get("conditions", ())]
    containers = [
        (c.get("state"), c.get("resources"))
        for key in ("initContainerStatuses", "containerStatuses")
        for c in status.get(key, ())
    ]
    return is_deleting(pod), status.get("phase"), states, containers


def _turn(update: Obj) -> object:
    return runs.is_complete(update), runs.is_complete(update) or label(update, names.PENDING_ON), asks.parts_of(update)


def _unfinished(update: Obj, now: float) -> float | None:
    return None if runs.is_complete(update) else now


def _workspace_of(name: str, update: Obj | None) -> str:
    return dig(update, "spec", "workspaceName") or names.stack_of_update(name)


def _named_before(suffix: str, name: str) -> str | None:
    return name.removesuffix(suffix) if name.endswith(suffix) else None


CONTROLLER = Controller(
    "workspace",
    WorkspaceSettings,
    # Kubernetes lets an account grant only what it holds, so these include all that an agent gets.
    rights=[
        allow(WORKSPACE, *WATCH, "patch"),
        allow(UPDATE, "get", "list"),
        *(allow(kind, "update", part="status") for kind in (WORKSPACE, UPDATE)),
        *(allow(kind, *MANAGE) for kind in (STATEFUL_SET, SECRET, SERVICE, SERVICE_ACCOUNT, ROLE, ROLE_BINDING)),
        *(allow(kind, "get") for kind in (STACK, PROGRAM, CONFIG_MAP)),
        allow(POD, "get", "delete"),
        allow(POD, "update", part="resize"),
        allow(EVENT, "create", "list"),
    ],
    reconcilers=[
        Reconciler(
            "workspace",
            WORKSPACE,
            reconcile,
            [
                Watch(WORKSPACE, View, lambda obj: _wishes(obj.raw), due=lambda obj, now: _unsettled(obj.raw, now)),
                Watch(
                    UPDATE,
                    View,
                    lambda obj: _turn(obj.raw),
                    lambda name, obj: _workspace_of(name, obj.raw if obj else None),
                    reads=True,
                    due=lambda obj, now: _unfinished(obj.raw, now),
                ),
                Watch(
                    STATEFUL_SET,
                    View,
                    lambda obj: _rollout(obj.raw),
                    lambda name, _: _named_before(names.CHILD_SUFFIX, name),
                    labels=names.WORKSPACE_LABEL,
                ),
                Watch(
                    POD,
                    View,
                    lambda obj: _health(obj.raw),
                    lambda name, _: _named_before(names.POD_SUFFIX, name),
                    labels=names.WORKSPACE_LABEL,
                ),
            ],
        )
    ],
)
