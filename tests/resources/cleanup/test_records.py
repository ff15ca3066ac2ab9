"""What a pass stores, and how a policy's view reads it back."""

import pytest

from ebbtide.resources.cleanup.records import CurrentPass, Progress, Tally
from ebbtide.resources.cleanup.view import CleanupPolicyView


def test_a_pass_is_stored_as_a_sweep():
    current = CurrentPass(generation=2, started_at="then", progress=Progress(pass_id="abc", tally=Tally(deleted=3)))
    assert current.stored()["progress"]["sweep"] == "abc"
    assert CurrentPass.read(current.stored(), "") == current
    assert current.finished(0, dry_run=False).stored() == {
        "scanned": 0,
        "matched": 0,
        "deleted": 3,
        "notified": 0,
        "failed": 0,
        "sweep": "abc",
        "generation": 2,
        "startedAt": "then",
        "finishedAt": "1970-01-01T00:00:00Z",
        "dryRun": False,
    }


def test_a_tally_stays_small_and_keeps_the_first_reason():
    tally = Tally()
    for number in range(50):
        tally.add_problem(f"Reason{number}", f"{number // 2} {'x' * 1000}")
    assert tally.failure == "Reason0"
    assert [(text.split()[0], len(text)) for text in tally.problems] == [(str(number), 500) for number in range(10)]


@pytest.mark.parametrize(
    ("change", "goes_on"), [({}, True), ({"generation": 3}, False), ({"deletionTimestamp": "now"}, False)]
)
def test_an_edit_or_a_deletion_stops_the_pass_that_the_status_names(change, goes_on):
    policy = CleanupPolicyView({"metadata": {"generation": 2} | change, "status": {"currentSweep": {"generation": 2}}})
    assert policy.unfinished_pass == CurrentPass(generation=2)
    assert (policy.current_pass is not None) == goes_on
