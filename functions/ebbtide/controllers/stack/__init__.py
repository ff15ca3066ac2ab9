"""`stack`: runs a Stack when it is due, and retains or reclaims its workspace."""

from dataclasses import replace

from ebbtide.controllers.stack import graph, plans, retention, wakes, watches
from ebbtide.controllers.stack.decide import decide
from ebbtide.controllers.stack.inputs import poll as inputs_poll
from ebbtide.controllers.stack.inputs.read import drop_leftover
from ebbtide.controllers.stack.notifications import send
from ebbtide.controllers.stack.observe import observe, rests_on
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.controllers.stack.slots import table
from ebbtide.controllers.stack.sources import poll
from ebbtide.kube.kinds import CONFIG_MAP, CRD, EVENT, NAMESPACE, SECRET
from ebbtide.kube.rbac import MANAGE, allow
from ebbtide.resources.kinds import FLUX_SOURCES, PROGRAM, STACK, STACK_PLAN, UPDATE, WORKSPACE
from ebbtide.runtime.controller import BatchJob, Context, Controller, Key, Reconciler
from ebbtide.runtime.plan import Plan


def reconcile(context: Context[StackSettings], key: Key) -> Plan:
    if (observed := observe(context, key)) is None:
        return replace(drop_leftover(context.kube, key), reason="There is no such Stack.")
    return replace(plan := decide(observed), rests_on=rests_on(observed, plan))


CONTROLLER = Controller(
    "stack",
    StackSettings,
    rights=[
        allow(STACK, "get", "list", "patch"),
        *(allow(kind, "list", *MANAGE) for kind in (WORKSPACE, UPDATE)),
        *(allow(kind, "update", part="status") for kind in (STACK, UPDATE, STACK_PLAN)),
        allow(STACK_PLAN, "get", "list", "delete"),
        allow(SECRET, "list", *MANAGE),
        allow(CONFIG_MAP, "get", "list", "create", "patch"),
        *(allow(kind, "get") for kind in (NAMESPACE, PROGRAM, *FLUX_SOURCES)),
        allow(CRD, "get", names=[f"{STACK.plural}.{STACK.group}"]),
        allow(EVENT, "create"),
    ],
    reconcilers=[
        Reconciler(wakes.STACK, STACK, reconcile, watches.STACKS),
        Reconciler(wakes.RETENTION, UPDATE, retention.reconcile, watches.RETENTION, is_brief=True),
        Reconciler(wakes.POLL, None, poll.reconcile, watches.POLLS),
        Reconciler(wakes.SLOTS, None, table.reconcile, watches.SLOTS),
        Reconciler(wakes.DEPENDENTS, STACK, graph.wake_waiting, is_brief=True),
        Reconciler(wakes.CONSUMERS, STACK, graph.wake_consumers, is_brief=True),
        Reconciler(wakes.INPUTS, None, inputs_poll.reconcile, watches.INPUTS),
        Reconciler(wakes.PLANS, STACK_PLAN, plans.reconcile, watches.PLANS),
    ],
    jobs=[
        BatchJob(wakes.POLL, poll.resume, lambda settings: poll.SECONDS_PER_INVOCATION),
        BatchJob(wakes.NOTIFY, send.step, lambda settings: send.SECONDS, namespaced=True),
    ],
    uses_cache=True,
)
