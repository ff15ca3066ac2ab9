"""Which changes matter."""

from ebbtide.controllers.cleanup.decide import due_time
from ebbtide.resources.cleanup.view import CleanupPolicyView
from ebbtide.resources.kinds import CLEANUP_POLICY
from ebbtide.runtime.controller import Watch

POLICIES = Watch(CLEANUP_POLICY, CleanupPolicyView, lambda policy: (policy.generation, policy.written), due=due_time)
