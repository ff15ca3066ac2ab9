"""One Stack for each state."""

import pytest

from ebbtide.common.times import format_time
from ebbtide.controllers.stack.decision import working
from ebbtide.controllers.stack.lifecycle import state_claim
from ebbtide.controllers.stack.observed import StateRivals
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update import records
from ebbtide.resources.update.view import UpdateView
from tests.controllers.stack.builders import observing
from tests.support.builders import condition, stack, update

KEY = "a" * 32


def made(name, at, has_claim=False):
    status = {"conditions": [condition(records.STATE_CLAIMED, message=KEY)] * has_claim}
    return StackView(stack({}, status, name=name, uid=name, creationTimestamp=format_time(at)))


@pytest.mark.parametrize(
    ("rivals", "answer"),
    [
        pytest.param(None, {}, id="not labelled yet"),
        pytest.param([], {names.CLAIMED_STATE: KEY}, id="alone"),
        pytest.param([made("b", 3, has_claim=True)], {names.STATE_OWNER: "team/b"}, id="a younger one has it"),
        pytest.param([made("b", 1)], {names.STATE_OWNER: "team/b"}, id="an older one asks"),
        pytest.param([made("b", 3)], {}, id="a younger one asks, and may have been told yes"),
    ],
)
def test_a_state_is_granted_only_to_a_stack_that_alone_has_its_label(rivals, answer):
    observed = observing(made("app", 2).raw, state_rivals=StateRivals(KEY, rivals))
    decision = state_claim.answer(observed, UpdateView(update("running")), working(""))
    assert [write.body["metadata"]["annotations"] for write in decision.then.writes] == [answer] * bool(answer)
    assert bool(decision.labels.asked_state) == (names.STATE_OWNER not in answer)
