"""The `cleanup` function: sweeps any kind in steps, and deletes what a CleanupPolicy describes."""

import time

from ebbtide.controllers.cleanup import schedule, step
from ebbtide.controllers.cleanup.settings import CleanupSettings
from ebbtide.kube.kinds import (
    EVENT,
)
from ebbtide.kube.rbac import allow
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import (
    CLEANUP_POLICY,
)
from ebbtide.resources.narrowing import written_spec
from ebbtide.runtime.controller import AggregatedRole, BatchJob, Context, Controller, Key, Reconciler, Watch
from ebbtide.runtime.plan import Plan


def reconcile(context: Context[CleanupSettings], key: Key) -> Plan:
    ref = CLEANUP_POLICY.ref(*key)
    policy = context.kube.get(ref)
    return schedule.decide(policy, time.time(), context.settings.cleanup_lease) if policy else Plan()


_POLICIES = Watch(
    CLEANUP_POLICY,
    View,
    lambda policy: (policy.generation, written_spec(policy.raw)),
    due=lambda obj, now: schedule.due_time(obj.raw, now),
)
CONTROLLER = Controller(
    "cleanup",
    CleanupSettings,
    rights=[
        allow(CLEANUP_POLICY, "get", "list"),
        allow(CLEANUP_POLICY, "update", part="status"),
        allow(EVENT, "create"),
    ],
    reconcilers=[Reconciler(schedule.NAME, CLEANUP_POLICY, reconcile, [_POLICIES])],
    jobs=[BatchJob(schedule.NAME, step.resume, lambda settings: settings.cleanup_time)],
    # Empty until an administrator adds the rights that a policy needs.
    aggregated_role=AggregatedRole("policies", names.CLEANUP_RIGHTS),
)
