"""Updates are held until their result is taken, and then kept for their TTL."""

import pytest

from ebbtide.controllers.stack import history
from ebbtide.resources import names
from tests.support.builders import DELETING, NOW, body_of, holding, steps, update

HOUR = {"ttlAfterCompleted": "1h"}


@pytest.mark.parametrize(
    ("stored", "awaited", "age", "deleted"),
    [
        (update("UpdateFailed", spec=HOUR), False, 3600, True),
        (update("UpdateFailed", spec=HOUR), False, 3599, False),
        (update("UpdateFailed", spec=HOUR), True, 10**6, False),
        (update("running", spec=HOUR), False, 10**6, False),
        (update("UpdateFailed"), False, 10**6, False),
        (update("UpdateFailed", spec={"ttlAfterCompleted": "soon"}), False, 10**6, False),
    ],
)
def test_an_update_goes_only_once_it_is_complete_collected_and_expired(stored, awaited, age, deleted):
    assert steps(history.decide(stored, awaited, NOW + age)) == ["delete Update"] * deleted


def test_a_collected_update_loses_only_our_finalizer_and_gets_a_timer():
    plan = history.decide(update("Aborted", spec=HOUR, finalizers=["theirs", names.STACK_FINALIZER]), False, NOW)
    assert (body_of(plan, "patch Update")["metadata"]["finalizers"], plan.requeue_at) == (["theirs"], None)


@pytest.mark.parametrize(
    ("stored", "reason"),
    [
        (update(**DELETING), "Canceled"),
        (update(annotations={names.PINNED_TO: "uid-app/1"}), "Canceled"),
        (update(spec={"type": "apply"}), "SpecInvalid"),
    ],
)
def test_an_update_that_must_not_start_is_ended(stored, reason):
    assert holding(body_of(history.decide(stored, False, NOW), "status Update"))["Failed"] == reason


def test_a_hand_made_update_is_labelled_for_its_workspace_once():
    metadata = body_of(history.decide(update(), False, NOW), "patch Update")["metadata"]
    assert metadata["labels"] == {names.PENDING_ON: "app"}
    assert steps(history.decide(update(**metadata), False, NOW)) == []
