"""The `scratch` function: watches the nodes' local storage in rounds, and relieves a node under pressure."""

from ebbtide.controllers.scratch import relief, rounds
from ebbtide.controllers.scratch.admission import Admission
from ebbtide.controllers.scratch.observe import observe
from ebbtide.controllers.scratch.settings import ScratchSettings
from ebbtide.controllers.scratch.shared_path import on_shared_path
from ebbtide.kube.kinds import (
    DISRUPTION_BUDGET,
    EVENT,
    NAMESPACE,
    NODE,
    POD,
)
from ebbtide.kube.rbac import allow
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import (
    SCRATCH_POLICY,
    SCRATCH_PRESSURE,
    STACK,
    UPDATE,
    WORKSPACE,
)
from ebbtide.resources.narrowing import written_spec
from ebbtide.runtime.admission import Admits, Webhook
from ebbtide.runtime.controller import BatchJob, Context, Controller, Key, Reconciler, Watch
from ebbtide.runtime.plan import Plan


def relieve(context: Context[ScratchSettings], key: Key) -> Plan:
    ref = SCRATCH_PRESSURE.ref(*key)
    return relief.decide(observe(context, ref))


_POLICIES = Watch(
    SCRATCH_POLICY, View, lambda policy: (policy.generation, written_spec(policy.raw)), due=lambda policy, now: now
)
_RECORDS = Watch(SCRATCH_PRESSURE, View, due=lambda record, now: now)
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
        Reconciler(rounds.NAME, SCRATCH_POLICY, rounds.reconcile, [_POLICIES]),
        Reconciler(relief.NAME, SCRATCH_PRESSURE, relieve, [_RECORDS]),
    ],
    # A page of silent kubelets takes two timeouts.
    jobs=[BatchJob(rounds.NAME, rounds.resume, lambda settings: 2 * settings.kubelet_timeout)],
    webhook=Webhook(
        [Admits(POD, ["CREATE"], names.SCRATCH_OPT_IN)],
        Admission,
        rights=[allow(NODE, "list"), allow(SCRATCH_POLICY, "list"), allow(NAMESPACE, "get")],
        on_shared_path=on_shared_path,
    ),
)
