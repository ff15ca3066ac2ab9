"""The `scratch` function: watches the nodes' local storage in rounds, and relieves a node under pressure."""

from ebbtide.api.kinds import SCRATCH_POLICY, SCRATCH_PRESSURE, Ref
from ebbtide.api.narrowing import written_spec
from ebbtide.concerns.scratch import relief, rounds
from ebbtide.concerns.scratch.admission import Admission
from ebbtide.concerns.scratch.observe import observe
from ebbtide.concerns.scratch.shared_path import on_shared_path
from ebbtide.runtime.function import Context, Function, Watch
from ebbtide.runtime.plan import Plan

__all__ = ["FUNCTIONS", "Admission", "on_shared_path"]


def relieve(context: Context, ref: Ref) -> Plan:
    return relief.decide(observe(context, ref))


_POLICIES = Watch(
    SCRATCH_POLICY, lambda policy: (policy["metadata"]["generation"], written_spec(policy)), due=lambda policy, now: now
)
_RECORDS = Watch(SCRATCH_PRESSURE, lambda record: None, due=lambda record, now: now)
FUNCTIONS = (
    Function(rounds.NAME, SCRATCH_POLICY, rounds.reconcile, [_POLICIES], rounds.resume),
    Function(relief.NAME, SCRATCH_PRESSURE, relieve, [_RECORDS], part_of=rounds.NAME),
)
