"""Decides from a sweep's count how many objects it may delete."""

from ebbtide.controllers.cleanup import tally
from ebbtide.resources.cleanup.schema import Progress, Tally

#: A backlog of up to this many sweeps is worked off. More is taken for a mistake in the policy.
_FAR_MORE = 3


def after_count(ended: Progress, max_deletes: int) -> Progress | None:
    """The start of the walk that deletes, if the one that has ended was a count and found anything."""
    if not (ended.counting and ended.has_work):
        return None
    matched, counts, allowed = ended.tally.matched, Tally(), None
    if 0 < _FAR_MORE * max_deletes < matched:
        message = (
            f"{matched} objects match, more than {_FAR_MORE} times maxDeletes ({max_deletes}), so none is deleted. "
            f"If they should all go, set maxDeletes to {matched}."
        )
        tally.blame(counts, "TooManyMatches", message)
        allowed = 0
    elif ended.tally.failure and matched < max_deletes:  # What the count could not see may be any number.
        counts, allowed = Tally(failure=ended.tally.failure, problems=ended.tally.problems), matched
    elif _FAR_MORE * matched < max_deletes:  # So may what has come since, or what a stale list lacked.
        allowed = _FAR_MORE * matched
    return Progress(sweep=ended.sweep, step=ended.step, allowed=allowed, tally=counts)
