"""The `cleanup` controller: goes through any kind in passes, and deletes what a CleanupPolicy describes."""

import time

from ebbtide.controllers.cleanup import decide, job, watches
from ebbtide.controllers.cleanup.copies import expiry
from ebbtide.controllers.cleanup.settings import CleanupSettings
from ebbtide.kube.kinds import EVENT, SECRET
from ebbtide.kube.rbac import allow
from ebbtide.resources import names
from ebbtide.resources.cleanup.view import CleanupPolicyView
from ebbtide.resources.kinds import CLEANUP_POLICY, DELETION
from ebbtide.runtime.controller import AggregatedRole, BatchJob, Context, Controller, Key, Reconciler
from ebbtide.runtime.plan import Plan


def _reconcile(context: Context[CleanupSettings], key: Key) -> Plan:
    policy = context.kube.read(CleanupPolicyView, *key)
    return decide.decide(policy, time.time(), context.settings.cleanup_lease) if policy else Plan()


CONTROLLER = Controller(
    "cleanup",
    CleanupSettings,
    rights=[
        allow(CLEANUP_POLICY, "get", "list"),
        allow(CLEANUP_POLICY, "update", part="status"),
        allow(DELETION, "list", "create", "delete"),
        allow(SECRET, "get", "patch", names=[names.COPIES_KEY]),
        allow(EVENT, "create"),
    ],
    reconcilers=[Reconciler(decide.NAME, CLEANUP_POLICY, _reconcile, [watches.POLICIES])],
    jobs=[
        BatchJob(decide.NAME, job.step, lambda settings: settings.cleanup_time),
        BatchJob(expiry.NAME, expiry.step, lambda settings: settings.cleanup_time, due=expiry.due),
    ],
    # Empty until an administrator adds the rights that a policy needs.
    aggregated_role=AggregatedRole("policies", names.CLEANUP_RIGHTS),
)
