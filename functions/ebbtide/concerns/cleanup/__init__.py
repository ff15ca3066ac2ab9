"""The `cleanup` function: sweeps any kind in steps, and deletes what a CleanupPolicy describes."""

import time

from ebbtide.api.kinds import CLEANUP_POLICY, Ref
from ebbtide.api.narrowing import written_spec
from ebbtide.concerns.cleanup import schedule, step
from ebbtide.runtime.function import Context, Function, Watch
from ebbtide.runtime.plan import Plan


def reconcile(context: Context, ref: Ref) -> Plan:
    policy = context.kube.get(ref)
    return schedule.decide(policy, time.time(), context.settings.cleanup_lease) if policy else Plan()


_POLICIES = Watch(
    CLEANUP_POLICY, lambda policy: (policy["metadata"]["generation"], written_spec(policy)), due=schedule.due_time
)
FUNCTIONS = (Function(schedule.NAME, CLEANUP_POLICY, reconcile, [_POLICIES], step.resume),)
