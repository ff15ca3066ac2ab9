"""A Stack's history of use, and the requests that follow from it."""

from dataclasses import replace

import pytest

from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import parse_quantity, parse_requests
from ebbtide.common.times import format_time
from ebbtide.controllers.stack.decide import decide
from ebbtide.controllers.stack.sizing import Sizing, recommend
from ebbtide.hosts.settings import AllSettings
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update.records import Usage
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView
from tests.controllers.stack.builders import CURRENT, STATUS, desired_of, observing
from tests.support.builders import NOW, body_of, condition, holding, stack, steps, update, workspace

MIB = 2**20
AUTO = {names.SIZING: "auto"}


def ended(used=None, outcome="UpdateSucceeded", at=NOW):
    done = update(outcome)
    done["status"]["endTime"] = format_time(at)
    if used:
        done["status"]["conditions"].append(condition("Usage", message=used.condition().message))
    return done


def sized(stored, ran_in, run):
    return recommend(
        StackView(stored), desired_of(stored), WorkspaceView(ran_in), run and UpdateView(run), AllSettings()
    )


def after(*runs, annotations=AUTO, history=None):
    """After each of the runs, in a workspace that had what was recommended before it."""
    sizing = Sizing(history)
    for run in runs or [None]:
        stored = stack(annotations=annotations | ({names.USAGE: sizing.history} if sizing.history else {}))
        ran_in = sizing.applied_to(workspace(annotations={}))
        sizing = sized(stored, ran_in, run)
    return sizing


def memory(sizing):
    return parse_quantity(parse_requests(sizing.requests)["memory"]) / MIB


def test_a_run_asks_for_a_margin_above_the_days_peak_however_many_small_runs_follow():
    small = [ended(Usage(50 * MIB, 100), at=NOW + 60 * count) for count in range(1, 50)]
    assert 1150 < memory(after(ended(Usage(1000 * MIB, 100)), *small)) < 1230


def test_a_result_that_is_seen_twice_counts_once():
    for run in (ended(Usage(500 * MIB, 300)), ended(outcome="OutOfMemory")):
        assert after(run, run, run) == after(run)


def test_each_kill_for_memory_raises_the_next_request_up_to_the_cap():
    kills = [ended(outcome="OutOfMemory", at=NOW + count) for count in range(6)]
    annotations = AUTO | {names.SIZING_MAX: " Memory = 900Mi"}
    sizes = [memory(after(*kills[:count], annotations=annotations)) for count in range(1, 7)]
    assert sizes[0] < sizes[1] < sizes[2] < sizes[-2] == sizes[-1] == 900
    assert "Uncapped" in after(*kills, annotations=annotations).condition.message


def test_with_no_cap_of_its_own_a_stack_has_that_of_the_settings():
    assert after(ended(Usage(64 * 2**30, 16000))).requests == "cpu=1,memory=4Gi"


@pytest.mark.parametrize(
    ("annotations", "history", "reason", "applied"),
    [
        (AUTO, None, "Recommended", True),
        ({names.SIZING: "Recommend"}, None, "Recommended", False),
        ({}, "kept", None, False),
        (AUTO, '{"version": 2}', "HistoryUnreadable", False),
        (AUTO, "[", "HistoryUnreadable", False),
    ],
)
def test_only_auto_applies_and_a_history_that_is_not_used_is_left_alone(annotations, history, reason, applied):
    sizing = after(ended(Usage(500 * MIB, 300)), annotations=annotations, history=history)
    assert (sizing.condition and sizing.condition.reason, sizing.requests is not None) == (reason, applied)
    assert history in (None, sizing.history)


@pytest.mark.parametrize("cap", ["4Gi", "memory=4GB", "memory=0", "disk=1Gi", "cpu=1,cpu=2", ""])
def test_a_bad_cap_is_named(cap):
    with pytest.raises(BadInput, match=names.SIZING_MAX):
        desired_of(stack(annotations={names.SIZING_MAX: cap}))


def test_the_history_is_stored_before_the_result_is_taken_and_reaches_the_next_workspace():
    run = ended(Usage(500 * MIB, 300))
    observed = replace(observing(stack(status=CURRENT, annotations=AUTO, generation=2), update=run), sizing=after(run))
    plan = decide(observed)
    assert steps(plan) == ["patch Stack", "apply Workspace", STATUS]
    assert body_of(plan, "patch Stack")["metadata"]["annotations"] == {names.USAGE: observed.sizing.history}
    assert body_of(plan, "apply Workspace")["metadata"]["annotations"][names.RUN_REQUESTS] == observed.sizing.requests
    assert holding(body_of(plan, STATUS))["Sized"] == "Recommended"


@pytest.mark.parametrize("side", ["requests", "limits"])
def test_a_container_that_was_killed_had_what_its_user_gave_it(side):
    stored, ran_in = stack(annotations=AUTO), workspace({"resources": {side: {"memory": "2Gi"}}})
    assert memory(sized(stored, ran_in, ended(outcome="OutOfMemory"))) > 2048 * 1.2
