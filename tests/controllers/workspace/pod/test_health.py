"""Runs whose agent has died."""

import pytest

from ebbtide.common.times import format_time
from ebbtide.controllers.workspace.pod.view import PodView
from ebbtide.kube.kinds import POD
from ebbtide.pods import oom
from tests.controllers.workspace.builders import (
    ASSIGNED,
    READY,
    main_is,
    plan_for,
)
from tests.support.builders import NOW, body_of, holding, meta, steps, update, workspace


def killed(at, **how):
    return {"terminated": {"exitCode": 137, "reason": "Error", "finishedAt": format_time(at)} | how}


def successor(status):
    return PodView(POD.new(meta("successor"), status=status))


@pytest.mark.parametrize(
    ("found", "words"),
    [
        ({"pod": None}, "went away"),
        ({"pod": successor(READY)}, "went away"),
        ({"pod_status": {"phase": "Failed", "reason": "Evicted"}}, "Evicted"),
        ({"pod_status": main_is(state=killed(NOW + 5))}, "137"),
        ({"pod_status": READY | main_is(lastState=killed(NOW + 5))}, "137"),
        ({"pod_status": main_is(state=killed(NOW + 5, reason="OOMKilled", exitCode=1))}, "exit code 1 "),
        ({"pod": successor(main_is(state=killed(NOW + 5, reason="OOMKilled")))}, "went away"),
    ],
)
def test_a_run_whose_agent_is_dead_fails_and_says_why(found, words):
    status = body_of(plan_for(workspace(**ASSIGNED), update("running"), **found), "status Update")
    assert (holding(status)["Failed"], words in status["message"]) == ("Aborted", True)


@pytest.mark.parametrize(
    "pod_status",
    [
        main_is(state=killed(NOW + 5, reason="OOMKilled")),
        READY | main_is(lastState=killed(NOW + 5, reason="OOMKilled")),
        main_is(state=killed(NOW + 5, message=oom.LAST_WORDS)),
        {"phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: memory. Threshold ..."},
    ],
)
def test_a_run_that_died_for_lack_of_memory_has_a_reason_of_its_own(pod_status):
    status = body_of(plan_for(workspace(**ASSIGNED), update("running"), pod_status=pod_status), "status Update")
    assert (holding(status)["Failed"], "Raise resources." in status["message"]) == ("OutOfMemory", True)


def test_a_restart_from_before_the_run_does_not_fail_it():
    restarted = READY | main_is(lastState=killed(NOW - 5))
    assert "status Update" not in steps(plan_for(workspace(**ASSIGNED), update("running"), pod_status=restarted))
