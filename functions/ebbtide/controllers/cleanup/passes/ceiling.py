"""How many objects a pass may delete."""

from ebbtide.resources.cleanup.records import Progress, Tally
from ebbtide.resources.cleanup.schema import CleanupSpec

#: A backlog of up to this many passes is worked off. More is taken for a mistake in the policy.
_FAR_MORE = 3
#: However low maxDeletes is, a pass goes on until this many writes have failed.
_FAILURES_ALLOWED = 100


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
        counts.add_problem("TooManyMatches", message)
        allowed = 0
    elif ended.tally.failure and matched < max_deletes:  # What the count could not see may be any number.
        counts, allowed = Tally(failure=ended.tally.failure, problems=ended.tally.problems), matched
    elif _FAR_MORE * matched < max_deletes:  # So may what has come since, or what a stale list lacked.
        allowed = _FAR_MORE * matched
    same = ended.model_dump(include={"pass_id", "step", "awaited", "is_early"})
    return Progress(**same, allowed=allowed, tally=counts)


def limit_reached(progress: Progress, spec: CleanupSpec, spent: int) -> str | None:
    """The reason to make no further delete, if there is one. Unlike the tally, `spent` has forfeited batches too."""
    deleted = progress.tally.deleted + progress.destroys
    if spec.dry_run:  # It deletes and spends nothing.
        deleted = spent = progress.tally.matched
    if progress.allowed is not None and deleted >= progress.allowed:
        return progress.tally.failure or "NotCounted"
    return "MaxDeletes" if spent >= spec.max_deletes else None


def has_failed_too_often(tally: Tally, spec: CleanupSpec) -> bool:
    return tally.failed >= max(spec.max_deletes, _FAILURES_ALLOWED)
