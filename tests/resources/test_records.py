"""What an agent and the functions tell each other in an Update's conditions."""

import pytest

from ebbtide.kube.conditions import Condition
from ebbtide.resources.update import records, runs
from ebbtide.resources.update.records import Claim, Finding, PartsRequest, StateClaim, Usage
from ebbtide.resources.update.view import UpdateView

PENDING = UpdateView({"metadata": {"name": "app-1", "generation": 1}})
CLAIM = Claim("ab12", "uid-1")
KEY, TOKEN = "a" * 32, "0123456789"


def having(*conditions):
    return PENDING.with_status({"conditions": PENDING.conditions_with(conditions, 0)})


def progressing(message, status=True):
    return Condition("Progressing", status, "Progressing", message)


def claimed(claim):
    return PENDING.with_status(PENDING.status_claimed(claim, 0))


def stored_before_the_condition(claim):
    return having(progressing(f"Claimed by agent {claim.agent} of pod {claim.pod_uid}."))


def test_a_claim_lasts_from_its_write_until_the_update_is_complete():
    running = claimed(CLAIM)
    complete = running.with_status(running.status_complete(runs.SUCCEEDED, "", 1))
    assert [(each.claim, each.is_pending, each.is_running) for each in (PENDING, running, complete)] == [
        (None, True, False),
        (CLAIM, False, True),
        (None, False, False),
    ]


def test_a_claim_is_also_written_as_an_earlier_release_reads_it():
    assert claimed(CLAIM).condition("Claimed").message == "v1 agent=ab12 pod=uid-1"
    assert claimed(CLAIM).condition("Progressing").message == "Claimed by agent ab12 of pod uid-1."


@pytest.mark.parametrize("stored", [claimed, stored_before_the_condition])
@pytest.mark.parametrize(
    "other", [Claim("ab1", "uid-1"), Claim("ab123", "uid-1"), Claim("ab12", "uid-10"), Claim("uid-1", "ab12")], ids=str
)
def test_ids_that_are_substrings_of_one_another_are_told_apart(stored, other):
    assert (stored(CLAIM).claim, stored(other).claim) == (CLAIM, other)
    assert stored(other).claim != CLAIM


def test_the_condition_wins_over_the_message_unless_it_cannot_be_read():
    message = progressing("Claimed by agent other of pod other.")
    assert having(message, CLAIM.condition()).claim == CLAIM
    assert having(message, Condition("Claimed", True, "Claimed", "v2 ab12")).claim == Claim("other", "other")


@pytest.mark.parametrize(
    "condition",
    [
        progressing(""),
        progressing("Not Claimed by agent ab12 of pod uid-1."),
        progressing("Claimed by agent ab12 of pod uid-1.", status=False),
    ],
)
def test_no_other_message_is_a_claim(condition):
    assert having(condition).claim is None


@pytest.mark.parametrize(
    ("condition", "message", "field", "value"),
    [
        (Usage(5, 250).condition(), "v1 memory=5 cpu=250m", "usage", Usage(5, 250)),
        (StateClaim(KEY).condition(granted=False), KEY, "asked_state", KEY),
        (StateClaim(KEY).condition(granted=False), KEY, "granted_state", None),
        (StateClaim(KEY).condition(granted=True), KEY, "granted_state", KEY),
        (StateClaim(KEY).condition(granted=True), KEY, "asked_state", None),
        (StateClaim("A/b").condition(granted=False), "A/b", "asked_state", None),
        (records.parts_condition([PartsRequest(TOKEN, 2)]), f"{TOKEN}=2", "asked_parts", [PartsRequest(TOKEN, 2)]),
        (Finding("StateLost", "5f3a").condition(), "5f3a", "finding", Finding("StateLost", "5f3a")),
    ],
)
def test_each_record_has_its_stored_form_and_is_read_back(condition, message, field, value):
    assert (condition.message, getattr(having(condition), field)) == (message, value)
    assert not getattr(PENDING, field)


def test_an_agent_can_ask_for_only_so_many_parts():
    asked = having(Condition("StateParts", True, "Asked", f"../x=1 {TOKEN}=x " + f"{TOKEN}=999 " * 100)).asked_parts
    assert asked == [PartsRequest(TOKEN, records.MAX_PARTS)] * 30


def test_the_id_of_a_finding_follows_from_its_reason_and_all_that_was_found():
    findings = [("A", 1), ("A", 1), ("B", 1), ("A", 2), ("A", 1, 2)]
    assert len({Finding.about(*each).id for each in findings}) == 4


@pytest.mark.parametrize(("annotation", "ids"), [(None, []), (" AB12,cd34 \r\nef56,", ["ab12", "cd34", "ef56"])])
def test_accepted_ids_may_be_typed_loosely(annotation, ids):
    assert records.accepted_ids(annotation) == ids
