"""The `scratch` controller: measures the nodes' local storage in passes, and evicts from a node under pressure."""

import time

from ebbtide.controllers.scratch import job, metrics, schedule, watches
from ebbtide.controllers.scratch.eviction import decide as eviction
from ebbtide.controllers.scratch.eviction.observe import observe
from ebbtide.controllers.scratch.settings import ScratchSettings
from ebbtide.controllers.scratch.webhook.admit import Admission
from ebbtide.controllers.scratch.webhook.shared_path import on_shared_path
from ebbtide.kube.kinds import DISRUPTION_BUDGET, EVENT, NAMESPACE, NODE, POD
from ebbtide.kube.rbac import allow
from ebbtide.resources import names
from ebbtide.resources.kinds import SCRATCH_POLICY, SCRATCH_PRESSURE, STACK, UPDATE, WORKSPACE
from ebbtide.resources.scratch.view import ScratchPolicyView
from ebbtide.runtime.admission import Admits, Webhook
from ebbtide.runtime.controller import BatchJob, Context, Controller, Key, Reconciler
from ebbtide.runtime.plan import Plan

__all__ = ["CONTROLLER", "ScratchSettings"]


def _reconcile_policy(context: Context[ScratchSettings], key: Key) -> Plan:
    if (stored := context.kube.read(ScratchPolicyView, *key)) is None or stored.is_deleting:
        metrics.forget(key.name)
        return Plan()
    return schedule.next_pass(stored, time.time(), context.settings.sweep_interval)


def _reconcile_pressure(context: Context[ScratchSettings], key: Key) -> Plan:
    return eviction.decide(observe(context, key.name))


CONTROLLER = Controller(
    "scratch",
    ScratchSettings,
    rights=[
        allow(SCRATCH_POLICY, "get", "list"),
        allow(SCRATCH_PRESSURE, "get", "list", "create", "delete"),
        *(allow(kind, "update", part="status") for kind in (SCRATCH_POLICY, SCRATCH_PRESSURE)),
        allow(NODE, "get", "list"),
        allow(NODE, "get", part="stats"),
        *(allow(kind, "list") for kind in (POD, DISRUPTION_BUDGET, UPDATE)),
        allow(POD, "create", part="eviction"),
        allow(WORKSPACE, "get", "delete"),
        allow(STACK, "get"),
        allow(EVENT, "create"),
    ],
    reconcilers=[
        Reconciler(schedule.NAME, SCRATCH_POLICY, _reconcile_policy, [watches.POLICIES]),
        Reconciler(eviction.NAME, SCRATCH_PRESSURE, _reconcile_pressure, [watches.PRESSURES]),
    ],
    # A page of silent kubelets takes two timeouts.
    jobs=[BatchJob(schedule.NAME, job.step, lambda settings: 2 * settings.kubelet_timeout)],
    webhook=Webhook(
        [Admits(POD, ["CREATE"], names.SCRATCH_OPT_IN)],
        Admission,
        rights=[allow(NODE, "list"), allow(SCRATCH_POLICY, "list"), allow(NAMESPACE, "get")],
        on_shared_path=on_shared_path,
    ),
    takes_samples=True,
)
