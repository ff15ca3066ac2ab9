"""Updates are held until their result is taken, and then kept for their TTL."""

import pytest

from ebbtide.controllers.stack import retention
from ebbtide.resources import names
from ebbtide.resources.update.view import UpdateView
from tests.support.builders import DELETING, NOW, body_of, holding, steps, update

HOUR = {"ttlAfterCompleted": "1h"}


def decide(stored, is_current, now):
    return retention.decide(UpdateView(stored), is_current, now)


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
    assert steps(decide(stored, awaited, NOW + age)) == ["delete Update"] * deleted


def test_a_collected_update_loses_only_our_finalizer_and_gets_a_timer():
    plan = decide(update("Aborted", spec=HOUR, finalizers=["theirs", names.STACK_FINALIZER]), False, NOW)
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
    assert holding(body_of(decide(stored, False, NOW), "status Update"))["Failed"] == reason


def test_a_hand_made_update_is_labelled_for_its_workspace_once():
    metadata = body_of(decide(update(), False, NOW), "patch Update")["metadata"]
    assert metadata["labels"] == {names.PENDING_ON: "app"}
    assert steps(decide(update(**metadata), False, NOW)) == []
