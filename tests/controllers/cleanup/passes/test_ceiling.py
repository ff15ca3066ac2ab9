"""A pass counts first, and deletes nothing if it finds far more than maxDeletes."""

import pytest

from ebbtide.controllers.cleanup.passes.ceiling import after_count
from ebbtide.kube.kinds import CONFIG_MAP, NAMESPACE
from ebbtide.resources.cleanup.records import Progress, Tally
from ebbtide.resources.kinds import CLEANUP_POLICY
from tests.support.litter import gc, left, litter, policy
from tests.support.proxy import Answer


@pytest.mark.parametrize(
    ("matched", "ceiling", "failure", "allowed", "reason"),
    [
        (30, 10, "", None, ""),
        (31, 10, "", 0, "TooManyMatches"),
        (31, 10, "Forbidden", 0, "TooManyMatches"),
        (3, 10, "", 9, ""),
        (4, 10, "", None, ""),
        (4, 10, "ListFailed", 4, "ListFailed"),
        (12, 10, "ListFailed", None, ""),
        (5, 0, "", None, ""),  # It deletes nothing as it is.
    ],
)
def test_what_a_count_allows(matched, ceiling, failure, allowed, reason):
    count = Progress(counting=True, has_work=True, tally=Tally(matched=matched, failure=failure))
    following = after_count(count, ceiling)
    assert (following.allowed, following.tally.failure, following.tally.matched) == (allowed, reason, 0)
    assert after_count(following, ceiling) is None


def test_far_too_many_matches_over_several_steps_delete_nothing_until_the_ceiling_is_raised(bare, stepper):
    names = litter(bare, 7)
    stepper.start(pageSize=2, maxDeletes=2)
    last = stepper.finish()
    assert (last["matched"], last["skipped"], left(bare)) == (7, {"TooManyMatches": 7}, names)
    stalled = stepper.condition("Stalled")
    assert (stalled.reason, stalled.message.endswith("set maxDeletes to 7.")) == ("TooManyMatches", True)
    bare.patch(CLEANUP_POLICY, bare.namespace, spec={"maxDeletes": 7})
    stepper.tick()
    assert (stepper.finish()["deleted"], stepper.condition("Stalled")) == (7, None)


@pytest.mark.long
def test_the_command_and_its_dry_run_say_the_same(bare):
    names = litter(bare, 4)
    dry, real = (gc(bare, policy(bare, maxDeletes=1), *flags, code=1) for flags in (["--dry-run"], []))
    assert dry | {"dryRun": False} == real
    assert ([each["outcome"] for each in real["objects"]], left(bare)) == (["skipped (TooManyMatches)"] * 4, names)
    assert gc(bare, policy(bare, maxDeletes=1), "--max-deletes=4")["deleted"] == 4


def test_a_count_that_was_cut_short_allows_no_more_than_it_saw(bare, proxy, stepper):
    litter(bare, 12)
    proxy.once(lambda request: "continue" in request.query, lambda _: Answer(403))
    stepper.start(pageSize=2, maxDeletes=3)
    assert (stepper.finish()["deleted"], stepper.condition("Stalled").reason) == (2, "Forbidden")


def test_a_pass_that_finds_nothing_lists_once(bare, proxy, stepper):
    litter(bare, 1)
    stepper.start(when={"olderThan": "1h"})
    assert stepper.finish()["skipped"] == {"TooYoung": 1}
    assert [r.path for r in proxy.requests if "limit" in r.query] == [NAMESPACE.path(), CONFIG_MAP.path(bare.namespace)]
