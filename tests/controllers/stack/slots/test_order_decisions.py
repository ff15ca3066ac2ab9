"""Prerequisites, and the cap on runs."""

from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.common.times import format_time
from ebbtide.controllers.stack import wakes
from ebbtide.controllers.stack.decide import decide
from ebbtide.controllers.stack.lifecycle.run import POD_TIMEOUT
from ebbtide.controllers.stack.slots.requests import Caps, SlotRequest
from ebbtide.kube.errors import ApiError
from ebbtide.resources import names
from tests.controllers.stack.builders import CURRENT, START, STATUS, observing, slots
from tests.support.builders import DELETING, NEW, NOW, OLD, body_of, condition, holding, ran, stack, steps, update

PINNED = {"branch": "", "commit": OLD}


def after(*others, within=None):
    requirement = {"requirement": {"succeededWithinDuration": within}} if within else {}
    return {"prerequisites": [{"name": name} | requirement for name in others]}


@pytest.mark.parametrize(
    ("other", "why"),
    [
        (stack(PINNED, ran(ago=10**6)), None),
        (stack(PINNED, ran(type="preview")), None),
        (stack(PINNED, ran() | {"currentUpdate": {"name": "base-drift1"}}), None),
        (stack({}, ran()), None),
        (None, "does not exist"),
        (stack(PINNED), "has yet to run"),
        (stack(PINNED, ran(), generation=2), "has yet to run"),
        (stack(PINNED, ran(), annotations={names.RECONCILE_REQUEST: "1"}), "has yet to run"),
        (stack(PINNED, ran("failed")), "failed"),
        (stack(PINNED, ran() | CURRENT), "is running"),
        (stack(PINNED, ran(), **DELETING), "is being deleted"),
        (stack({}, ran(lastSuccessfulCommit=NEW)), "has yet to run this commit"),
    ],
)
def test_a_run_waits_with_no_workspace_until_its_prerequisite_has_succeeded(other, why):
    plan = decide(observing(stack(after("base")), workspace=None, prerequisites={"base": other}))
    assert ("apply Workspace" in steps(plan)) == (why is None)
    if why:
        assert f"base {why}." in str(body_of(plan, STATUS))
        assert body_of(plan, "patch Stack")["metadata"]["labels"] == {
            names.WAITS_FOR: "base",
            names.AFTER + "base": "prerequisite",
        }


def test_a_prerequisite_whose_success_is_too_old_is_asked_to_run():
    others = {"base": stack(PINNED, ran(ago=3601), name="base")}
    request = decide(observing(stack(after("base", within="1h")), prerequisites=others)).writes[-1]
    assert (request.ref.name, request.body["metadata"]) == (
        "base",
        {"annotations": {names.RECONCILE_REQUEST: "after-app-0"}},
    )
    assert START in steps(decide(observing(stack(after("base", within="2h")), prerequisites=others)))


def test_no_run_is_asked_of_a_prerequisite_in_vain():
    others = {"base": stack(PINNED, ran(ago=3601), name="base"), "broken": stack(PINNED, ran("failed"))}
    blocked = decide(observing(stack(after("base", "broken", within="1h")), prerequisites=others))
    assert {write.ref.name for write in blocked.writes} == {"app"}
    queued = {"observedGeneration": 1, "conditions": [condition("Reconciling", reason="WaitingForSlot")]}
    assert START in steps(decide(observing(stack(after("base", within="1h"), queued), prerequisites=others)))


@pytest.mark.parametrize(
    ("graph", "cycle"),
    [
        ({"app": ["app"]}, "app -> app"),
        ({"app": ["b"], "b": ["gone", "c"], "c": ["b", "app"]}, "app -> b -> c -> app"),
        ({"app": ["b"], "b": ["c"], "c": ["b"]}, None),
    ],
)
def test_a_cycle_is_named_by_the_stacks_that_are_in_it(graph, cycle):
    stacks = {name: stack(after(*needs), name=name) for name, needs in graph.items()}
    status = body_of(decide(observing(stacks["app"], prerequisites=stacks)), STATUS)
    assert holding(status).get("Stalled") == (cycle and "PrerequisiteCycle")
    assert cycle is None or f": {cycle}'" in str(status)


def test_a_destroy_waits_for_no_prerequisite():
    assert START in steps(decide(observing(stack(after("base") | {"destroyOnFinalize": True}, ran(), **DELETING))))


def asking(spec=None, status=None, **metadata):
    return stack(PINNED | (spec or {}), status, labels={names.SLOT_REQUEST: "1"}, **metadata)


def test_a_stack_with_no_slot_asks_for_one_and_makes_no_workspace():
    plan = decide(observing(stack(PINNED), workspace=None, has_slot=False))
    assert (steps(plan), plan.markers) == (["patch Stack", STATUS], [wakes.SLOT_TABLE])
    assert holding(body_of(plan, STATUS))["Reconciling"] == "WaitingForSlot"
    assert steps(decide(observing(asking(), workspace=None, has_slot=True))) == ["apply Workspace", STATUS]


def test_a_free_slot_is_taken_after_the_label_and_before_the_workspace_with_no_marker():
    plan = decide(observing(stack(PINNED), workspace=None, slots=slots(SlotRequest("1", "team", "app"))))
    assert (steps(plan), plan.markers) == (["patch Stack", "patch ConfigMap", "apply Workspace", STATUS], [])
    label = body_of(plan, "patch Stack")["metadata"]["labels"][names.SLOT_REQUEST]
    assert body_of(plan, "patch ConfigMap") == {"data": {"holders": f"{label} team app"}}


@pytest.mark.parametrize("table", [replace(slots(), is_contended=True), slots(SlotRequest("2", "team", "app"))])
def test_after_a_conflict_or_beside_another_row_of_the_stack_the_table_is_left_to_its_reconciler(table):
    plan = decide(observing(asking(), workspace=None, slots=table))
    assert (steps(plan), plan.markers) == ([STATUS], [wakes.SLOT_TABLE])


def test_a_slot_that_nobody_can_be_waiting_for_is_given_back_with_no_marker():
    roomy = slots(SlotRequest("1", "team", "app"), cap=2)
    plan = decide(observing(asking(status=CURRENT), update=update("UpdateSucceeded"), slots=roomy))
    assert body_of(plan, "patch Stack")["metadata"]["labels"][names.SLOT_REQUEST] is None
    assert wakes.SLOT_TABLE not in plan.markers


def test_a_run_that_a_person_asked_for_goes_before_one_for_a_new_commit():
    def label(stored):
        plan = decide(observing(stored, revision=NEW, has_slot=False))
        return body_of(plan, "patch Stack")["metadata"]["labels"][names.SLOT_REQUEST]

    assert label(stack(status=ran(), annotations={names.RECONCILE_REQUEST: "now"})) < label(stack(status=ran()))


@pytest.mark.parametrize(("waited", "keeps"), [(POD_TIMEOUT - 1, True), (POD_TIMEOUT + 1, False)])
def test_a_stack_whose_pod_does_not_come_gives_its_slot_back(waited, keeps):
    observed = observing(asking(), has_slot=True)
    pending = condition("Ready", False) | {"lastTransitionTime": format_time(NOW - waited)}
    workspace = observed.workspace.with_status({"observedGeneration": 1, "conditions": [pending]})
    plan = decide(replace(observed, workspace=workspace))
    assert [write.body for write in plan.writes[:-1]] == [{"metadata": {"labels": {names.SLOT_REQUEST: None}}}] * (
        not keeps
    )
    assert holding(body_of(plan, STATUS))["Reconciling"] == "StackProcessing"


def test_a_free_slot_goes_to_the_namespace_that_has_the_fewest():
    flood = [SlotRequest(f"{number:03}", "flood", f"s{number}") for number in range(100)]
    late = SlotRequest("999", "team", "app")
    assert Caps(3, 0).allot([*flood, late], flood[:2]) == [*flood[:2], late]


def broken(observed):
    status = {"observedGeneration": 1, "conditions": [condition("Ready", False), condition("Stalled")]}
    return replace(observed, workspace=observed.workspace.with_status(status))


@pytest.mark.parametrize(
    "observed",
    [
        pytest.param(
            observing(asking(status=CURRENT), update=update("UpdateSucceeded"), has_slot=True), id="succeeded"
        ),
        pytest.param(observing(asking(status=CURRENT), update=update("UpdateFailed"), has_slot=True), id="failed"),
        pytest.param(broken(observing(asking(), has_slot=True)), id="broken workspace"),
        pytest.param(observing(asking(annotations={names.SUSPEND: "true"}), has_slot=False), id="suspended"),
        pytest.param(observing(asking(after("base")), has_slot=True), id="waits for another"),
        pytest.param(observing(asking(**DELETING), has_slot=False), id="deleted"),
        pytest.param(observing(asking()), id="cap lifted"),
    ],
)
def test_a_slot_is_given_back(observed):
    plan = decide(observed)
    assert body_of(plan, "patch Stack")["metadata"]["labels"][names.SLOT_REQUEST] is None
    assert (wakes.SLOT_TABLE in plan.markers) == (observed.has_slot or observed.stack.is_deleting)


def test_a_stack_that_is_refused_gives_its_slot_back_and_waits_before_it_asks_again():
    plan = decide(observing(asking(), workspace=None, has_slot=True))
    refused = plan.if_refused(plan.writes[0], ApiError(403, "quota"))
    assert body_of(refused, "patch Stack")["metadata"]["labels"] == {names.SLOT_REQUEST: None}
    later = observing(stack(PINNED, body_of(refused, STATUS)), workspace=None, has_slot=False)
    assert steps(decide(replace(later, now=NOW + 29))) == []
    assert "patch Stack" in steps(decide(replace(later, now=NOW + 30)))


requests = st.builds(SlotRequest, st.sampled_from("123"), st.sampled_from("abc"), st.sampled_from("wxyz"))


@given(st.lists(st.sets(requests), max_size=6), st.integers(0, 4), st.integers(0, 2))
def test_slots_are_never_overdrawn_taken_away_or_left_idle(rounds, in_all, per_namespace):
    held = set()
    for drawn in rounds:
        allotted = set(Caps(in_all, per_namespace).allot(drawn, held))
        taken = Counter(request.namespace for request in allotted)
        assert held & drawn <= allotted <= drawn
        assert len(allotted) <= (in_all or 99)
        assert max(taken.values(), default=0) <= (per_namespace or 99)
        for waiting in drawn - allotted:
            assert len(allotted) == (in_all or -1) or taken[waiting.namespace] == (per_namespace or -1)
            assert not any(new.namespace == waiting.namespace and new > waiting for new in allotted - held)
        held = allotted
