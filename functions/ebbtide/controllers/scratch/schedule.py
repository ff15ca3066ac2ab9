"""When a policy's next pass begins."""

from ebbtide.common.times import parse_duration
from ebbtide.controllers.scratch import status
from ebbtide.controllers.scratch.progress import Progress
from ebbtide.resources.scratch.view import ScratchPolicyView
from ebbtide.runtime.hints import Resume
from ebbtide.runtime.plan import Plan

#: Of the policies' reconciler and of the batch job, as markers store it.
NAME = "scratch"
# In resync intervals. A pass that is further off is left to a later resync.
_LOOK_AHEAD = 1.5


def next_pass(stored: ScratchPolicyView, now: float, resync_interval: float) -> Plan:
    """Passes keep to a grid. That takes no state, and all who ask for the same pass make the same marker."""
    if stored.policy.problem:
        return status.stalled(stored, now)
    start, interval = stored.created_at, parse_duration(stored.policy.spec.interval)
    at = start + ((now - start) // interval + 1) * interval if stored.is_observed else int(now)
    first = marker(stored.name, Progress(generation=stored.generation, started_at=at), at)
    return Plan(markers=[first] if at <= now + _LOOK_AHEAD * resync_interval else [])


def marker(policy: str, progress: Progress, due: float | None = None) -> Resume:
    return Resume(NAME, "", policy, progress.model_dump(by_alias=True, exclude_defaults=True), due)
