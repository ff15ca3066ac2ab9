"""Which changes matter. Each resync also reconciles every policy, and every node that is under pressure."""

from ebbtide.resources.kinds import SCRATCH_POLICY, SCRATCH_PRESSURE
from ebbtide.resources.scratch.view import ScratchPolicyView, ScratchPressureView
from ebbtide.runtime.controller import Watch

POLICIES = Watch(
    SCRATCH_POLICY, ScratchPolicyView, lambda policy: (policy.generation, policy.spec), due=lambda policy, now: now
)
PRESSURES = Watch(SCRATCH_PRESSURE, ScratchPressureView, due=lambda record, now: now)
