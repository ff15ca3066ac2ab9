"""The `workspace` controller: gives a Workspace its pod and rights, and assigns it one Update at a time."""

from dataclasses import replace

from ebbtide.controllers.workspace import watches
from ebbtide.controllers.workspace.decide import decide
from ebbtide.controllers.workspace.observe import observe, rests_on
from ebbtide.controllers.workspace.settings import WorkspaceSettings
from ebbtide.kube.kinds import (
    CONFIG_MAP,
    EVENT,
    NAMESPACE,
    POD,
    ROLE,
    ROLE_BINDING,
    SECRET,
    SERVICE,
    SERVICE_ACCOUNT,
    STATEFUL_SET,
)
from ebbtide.kube.rbac import MANAGE, WATCH, allow
from ebbtide.resources.kinds import PROGRAM, STACK, STACK_PLAN, UPDATE, WORKSPACE
from ebbtide.runtime.controller import Context, Controller, Key, Reconciler
from ebbtide.runtime.plan import Plan


def _reconcile(context: Context[WorkspaceSettings], key: Key) -> Plan:
    plan = decide(observed := observe(context, key), context.settings)
    return replace(plan, rests_on=rests_on(key, observed, plan))


CONTROLLER = Controller(
    "workspace",
    WorkspaceSettings,
    # Kubernetes lets an account grant only what it holds, so these include all that an agent gets.
    rights=[
        allow(WORKSPACE, *WATCH, "patch"),
        allow(UPDATE, "get", "list"),
        *(allow(kind, "update", part="status") for kind in (WORKSPACE, UPDATE)),
        *(allow(kind, *MANAGE) for kind in (STATEFUL_SET, SECRET, SERVICE, SERVICE_ACCOUNT, ROLE, ROLE_BINDING)),
        *(allow(kind, "get") for kind in (STACK, PROGRAM, CONFIG_MAP, NAMESPACE)),
        allow(STACK_PLAN, "create"),
        allow(STACK_PLAN, "patch", part="status"),
        allow(POD, "get", "delete"),
        allow(POD, "update", part="resize"),
        allow(EVENT, "create", "list"),
    ],
    reconcilers=[Reconciler("workspace", WORKSPACE, _reconcile, watches.ALL)],
    uses_cache=True,
)
