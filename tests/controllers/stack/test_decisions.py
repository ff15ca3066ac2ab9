"""What the stack controller decides from what it has read."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtide.controllers.stack.decide import decide
from ebbtide.controllers.stack.sources.revisions import Unavailable
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import dig, encode_data
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.workspace.schema import SOURCES
from tests.controllers.stack.builders import (
    CURRENT,
    DELETE,
    DESTROY,
    RECLAIM,
    RELEASE,
    START,
    STATUS,
    observing,
)
from tests.support import builders
from tests.support.builders import (
    DELETING,
    INVALID,
    NEW,
    NO_GIT,
    NOW,
    OLD,
    body_of,
    condition,
    holding,
    meta,
    ran,
    stack,
    steps,
    update,
)

ON_DISK = {"backend": "file:///state"}


def status_after(observed):
    return body_of(decide(observed), STATUS)


def test_the_finalizer_goes_on_before_a_workspace_is_made_at_the_resolved_commit():
    plan = decide(observing(stack(finalizers=[]), workspace=None, revision=NEW))
    assert steps(plan) == ["patch Stack", "apply Workspace", STATUS]
    assert body_of(plan, "apply Workspace")["spec"]["git"]["ref"] == NEW


def test_a_run_is_recorded_before_it_is_made_under_a_name_that_two_invocations_agree_on():
    first, second = decide(observing(stack())), decide(replace(observing(stack()), now=NOW + 5))
    assert steps(first) == [STATUS, START]
    assert body_of(first, STATUS)["currentUpdate"]["name"] == first.writes[1].ref.name == second.writes[1].ref.name


def test_a_run_that_was_recorded_but_never_made_is_made_under_its_recorded_name():
    assert body_of(decide(observing(stack(status=CURRENT))), START)["metadata"]["name"] == "app-1"


@pytest.mark.parametrize(
    ("phase", "expected"), [("running", [STATUS]), ("waiting", [STATUS, "status Update"])], ids=["awaited", "canceled"]
)
def test_an_outdated_run_is_dropped_only_if_it_has_not_begun(phase, expected):
    assert steps(decide(observing(stack(status=CURRENT, generation=2), update=update(phase)))) == expected


@pytest.mark.parametrize(
    ("observed", "state", "reason"),
    [
        (observing(stack(INVALID)), "Stalled", "SpecInvalid"),
        (observing(stack(), revision=Unavailable("no such branch")), "Stalled", "SourceUnavailable"),
        (observing(stack(), workspace=builders.workspace()), "Stalled", "WorkspaceFailed"),
        (observing(stack(DELETE, ran("failed", failures=3))), "Stalled", "UpdateFailed"),
        (observing(stack(DELETE, ran("failed"))), "Reconciling", "RetryingAfterFailure"),
        (observing(stack(DELETE, ran("failed", reason="StateLocked"))), "Reconciling", "StateLocked"),
        (observing(stack(DELETE, ran(), annotations={names.SUSPEND: "True"})), "Suspended", "Suspended"),
    ],
)
def test_a_stack_that_cannot_go_on_says_why_and_touches_nothing_else(observed, state, reason):
    assert steps(decide(observed)) == [STATUS]
    assert holding(status_after(observed))[state] == reason
    assert holding(status_after(observed)).keys() & {"Ready", "Reconciling", "Stalled", "Suspended"} == {state}


def test_state_on_the_pods_disk_stands_in_no_policys_way():
    assert START in steps(decide(observing(stack(DELETE | ON_DISK))))


@pytest.mark.parametrize(
    ("spec", "annotations", "ago", "reclaimed"),
    [
        ({}, {}, 10**6, False),
        (DELETE, {}, 0, True),
        ({}, {names.RETAIN_FOR: "30m"}, 1799, False),
        (DELETE, {names.RETAIN_FOR: "30m"}, 1799, False),
        ({}, {names.RETAIN_FOR: "30m"}, 1802, True),
    ],
)
def test_after_a_success_the_policy_decides_whether_the_workspace_goes(spec, annotations, ago, reclaimed):
    observed = observing(stack(spec, ran(ago=ago), annotations=annotations))
    plan = decide(observed)
    assert "Ready" in holding(body_of(plan, STATUS))
    assert [write.observed for write in plan.writes if write.verb == "delete"] == [observed.workspace.raw] * reclaimed
    assert plan.requeue_at == (pytest.approx(NOW + 1, abs=1) if ago == 1799 else None)


@pytest.mark.parametrize(
    ("spec", "status", "busy", "expected"),
    [
        pytest.param({}, ran(), False, [RELEASE], id="no destroy asked"),
        pytest.param(INVALID, ran(), False, [RELEASE], id="invalid spec"),
        pytest.param({}, ran(), True, [STATUS], id="a run in the workspace"),
        pytest.param(DESTROY | {"preview": True}, ran(), False, [RELEASE], id="preview never destroys"),
        pytest.param(DESTROY | INVALID, {}, False, [RELEASE], id="never could run"),
        pytest.param(DESTROY | INVALID, ran(), False, [STATUS], id="cannot destroy"),
        pytest.param(DESTROY, ran("failed", type="destroy"), False, [STATUS], id="destroy failed"),
        pytest.param(DESTROY, ran("failed", 10**6, type="destroy", failures=9), False, [STATUS, START], id="retried"),
        pytest.param(DESTROY, ran(type="destroy"), False, [RELEASE], id="destroyed"),
        pytest.param(DESTROY, ran(type="destroy", generation=0), False, [STATUS, START], id="destroyed in part before"),
    ],
)
def test_a_deleted_stack_goes_only_when_it_owes_nothing(spec, status, busy, expected):
    assert steps(decide(observing(stack(spec, status, **DELETING), busy=busy))) == expected


@pytest.mark.parametrize("revision", [NEW, Unavailable("no such branch")])
def test_a_destroy_uses_the_commit_that_made_the_resources(revision):
    plan = decide(observing(stack(DESTROY, ran(), **DELETING), revision=revision))
    assert body_of(plan, START)["spec"]["type"] == "destroy"
    assert body_of(plan, STATUS)["currentUpdate"]["commit"] == OLD


@pytest.mark.parametrize(
    ("before", "outcome", "state", "failures", "good_commit"),
    [
        ({}, "UpdateFailed", "failed", 0, None),
        (ran(lastSuccessfulCommit=NEW), "Aborted", "failed", 0, NEW),
        (ran("failed", failures=1), "UpdateFailed", "failed", 2, None),
        (ran("failed", failures=3, lastAttemptedCommit=NEW), "UpdateFailed", "failed", 0, None),
        (ran("failed", failures=2), "UpdateSucceeded", "succeeded", 0, OLD),
        (ran("failed", failures=1), "Canceled", "failed", 1, None),
    ],
)
def test_a_result_is_recorded_and_only_retries_of_the_same_attempt_count(before, outcome, state, failures, good_commit):
    status = status_after(observing(stack(status=before | CURRENT), update=update(outcome)))
    last = status["lastUpdate"]
    assert (last["state"], last["failures"], last.get("lastSuccessfulCommit")) == (state, failures, good_commit)
    assert "currentUpdate" not in status


@pytest.mark.parametrize(
    ("secret_keys", "data", "shown"),
    [
        ('["key"]', {"key": b'"hunter2"', "n": b"[1]", "nothing": b"null"}, {"key": "[secret]", "n": [1]}),
        ("garbled", {"key": b'"hunter2"'}, {"key": "[secret]"}),
        (
            "[]",
            {"big": b'"%s"' % (b"x" * 500_000), "n": b"1"},
            {"big": "[too large: see the Secret app-outputs]", "n": 1},
        ),
    ],
)
def test_outputs_are_shown_unless_secret_or_large(secret_keys, data, shown):
    outputs = {"metadata": meta("out", annotations={names.SECRET_OUTPUTS: secret_keys}), "data": encode_data(data)}
    observed = observing(stack(status=CURRENT), update=update("UpdateSucceeded"), outputs=outputs)
    assert status_after(observed)["outputs"] == shown


@st.composite
def situations(draw):
    def one_of(*choices):
        return draw(st.sampled_from(choices))

    spec = one_of(DELETE, {}) | one_of({}, DESTROY, {"continueResyncOnCommitMatch": True}, ON_DISK, INVALID)
    status = one_of(ran(ago=100), ran(), ran("failed"), ran("failed", 100), ran("failed", failures=3), {})
    run = one_of(None, *map(update, ["UpdateSucceeded", "UpdateFailed", "Canceled", "running", "waiting"]))
    annotations = [{"annotations": note} for note in ({names.RETAIN_FOR: "1m"}, {names.SUSPEND: "true"})]
    stored = stack(spec, status | (CURRENT if run else {}), **one_of({}, {}, {"generation": 2}, DELETING, *annotations))
    revision, gone = one_of(OLD, OLD, OLD, NEW, Unavailable("down")), one_of({}, {}, {"workspace": None})
    return observing(stored, busy=draw(st.booleans()), revision=revision, update=run, **gone)


@settings(max_examples=400)
@given(situations())
def test_deciding_again_after_the_status_write_writes_no_status_and_announces_nothing_new(observed):
    plan = decide(observed)
    if STATUS in steps(plan) and not plan.again:
        status = body_of(plan, STATUS)
        run = observed.update if dig(status, "currentUpdate", "name") == "app-1" else None
        second = decide(replace(observed, now=NOW + 1, stack=observed.stack.with_status(status), update=run))
        assert set(steps(second)) <= set(steps(plan)) - {STATUS}
        assert not any(event.warning for event in second.events)


@settings(max_examples=400)
@given(situations())
def test_a_workspace_is_deleted_only_when_idle_after_a_success_and_if_the_policy_says_so(observed):
    plan = decide(observed)
    if RECLAIM in steps(plan):
        status = body_of(plan, STATUS)
        assert names.ASSIGNMENT not in observed.workspace.annotations
        assert (status["lastUpdate"]["state"], status.get("currentUpdate")) == ("succeeded", None)
        assert names.STATE_ON_POD not in observed.workspace.annotations
        assert DELETE.items() <= observed.stack.spec.items() or observed.stack.annotations


PROGRAM = NO_GIT | DESTROY | {"programRef": {"name": "p"}}
ARTIFACT, PROJECT = {"url": "program:p", "digest": "sha256:1"}, {"projectInfo": {"name": "p", "runtime": "yaml"}}
UNFETCHED = ran("failed", 100, "SourceUnavailable", type="destroy")


@pytest.mark.parametrize(
    ("spec", "status", "revision", "source"),
    [
        pytest.param(PROGRAM, ran() | PROJECT, "1@x", "flux", id="the source, while it is there"),
        pytest.param(PROGRAM, ran() | PROJECT, Unavailable("gone"), "projectInfo", id="gone"),
        pytest.param(DESTROY, UNFETCHED | PROJECT, OLD, "projectInfo", id="could not be fetched"),
        pytest.param(PROGRAM | {"runProgram": True}, ran() | PROJECT, Unavailable("gone"), None, id="runProgram"),
        pytest.param(PROGRAM, ran(), Unavailable("gone"), None, id="not Pulumi"),
    ],
)
def test_only_pulumi_destroys_without_its_source(spec, status, revision, source):
    plan = decide(observing(stack(spec, status, **DELETING), workspace=None, revision=revision, artifact=ARTIFACT))
    if source:
        made = body_of(plan, "apply Workspace")["spec"]
        assert made.keys() & SOURCES == {source}
        assert made["stacks"][0]["create"] is False
    else:
        assert steps(plan)[-1:] == [STATUS]
        assert "restore it. To delete the Stack and leave its resources" in str(body_of(plan, STATUS))


@pytest.mark.parametrize(
    ("recorded", "runs"), [("3", False), ("", False), ("3@sha256:a", False), ("2", True), ("3@sha256:b", True)]
)
def test_a_program_runs_again_only_when_it_changed(recorded, runs):
    observed = observing(stack(PROGRAM, ran(lastAttemptedCommit=recorded)), revision="3@sha256:a", artifact=ARTIFACT)
    assert (START in steps(decide(observed))) == runs


def previewed(name, pending, outcome="UpdateSucceeded"):
    done = update(outcome, name, {"type": "preview"})
    done["status"]["conditions"] += [condition("ChangesPending", pending, message="1 to add")] * (pending is not None)
    return done


CHECKED = {"annotations": {names.DRIFT_CHECK: "1h"}}


def test_a_check_for_drift_is_a_preview_that_leaves_the_stack_ready():
    assert decide(observing(stack({}, ran(ago=3599), **CHECKED))).requeue_at == NOW + 1
    plan = decide(observing(stack({}, ran(ago=3600), **CHECKED)))
    assert {"type": "preview", "refresh": True}.items() <= body_of(plan, START)["spec"].items()
    assert "Ready" in holding(body_of(plan, STATUS))


def test_a_stack_that_changes_during_a_check_is_not_ready():
    status = ran() | {"currentUpdate": {"name": "app-drift1", "generation": 1}}
    assert "Ready" not in holding(status_after(observing(stack({}, status, generation=2), update=update("running"))))


@pytest.mark.parametrize(
    ("pending", "outcome", "holds", "warned"),
    [
        (True, "UpdateSucceeded", {"Drifted", "DriftChecked"}, ["DriftDetected"]),
        (False, "UpdateSucceeded", {"DriftChecked"}, []),
        (None, "UpdateFailed", set(), ["DriftCheckFailed"]),
    ],
)
def test_a_check_shows_drift_is_no_sync_and_sets_the_time_of_the_next(pending, outcome, holds, warned):
    before = ran(ago=10**5) | {"currentUpdate": {"name": "app-drift1", "generation": 1}}
    before["conditions"].append(condition("DriftChecked", outcome == "UpdateSucceeded", at=NOW - 3600))
    plan = decide(observing(stack({}, before, **CHECKED), update=previewed("app-drift1", pending, outcome)))
    status = body_of(plan, STATUS)
    assert holding(status).keys() == {"Ready", "LastUpdateSucceeded", *holds}
    assert (status["lastUpdate"], plan.requeue_at) == (before["lastUpdate"], NOW + 3600)
    assert [event.reason for event in plan.events] == warned


@pytest.mark.parametrize(
    ("run", "drifted"),
    [(update("UpdateSucceeded"), False), (update("UpdateFailed"), True), (previewed("app-1", True), True)],
)
def test_drift_stands_until_a_sync_succeeds(run, drifted):
    before = CURRENT | {"conditions": [condition("Drifted")]}
    assert ("Drifted" in holding(status_after(observing(stack({}, before), update=run)))) == drifted


@pytest.mark.parametrize(
    ("old", "expected"),
    [({}, [STATUS, RECLAIM]), ({"env": [{"name": "PULUMI_BACKEND_URL", "value": "file:///s"}]}, [STATUS])],
)
def test_the_operators_workspace_is_replaced_for_a_run_unless_it_has_the_state(old, expected):
    theirs = builders.workspace(old, ownerReferences=[STACK.owner_reference(stack())])
    assert steps(decide(observing(stack(), workspace=theirs))) == expected
    assert steps(decide(observing(stack({}, ran()), workspace=theirs))) == [STATUS]


def test_a_destroy_that_lacks_its_source_is_stalled_with_the_remedy_and_still_retried():
    plan = decide(observing(stack(DESTROY, ran("failed", 0, "SourceUnavailable", type="destroy"), **DELETING)))
    assert (holding(body_of(plan, STATUS))["Stalled"], plan.requeue_at) == ("SourceUnavailable", NOW + 10)
    assert "restore it" in str(body_of(plan, STATUS))


@pytest.mark.parametrize("status", [{}, CURRENT])
def test_an_update_that_is_refused_is_tried_again_only_after_a_wait_each_time(status):
    for now in (NOW, NOW + 30):
        plan = decide(replace(observing(stack(status=status)), now=now))
        refused = plan.if_refused(plan.writes[steps(plan).index(START)], ApiError(403, "no"))
        status = body_of(refused, STATUS)
        assert steps(decide(replace(observing(stack(status=status)), now=now + 29))) == []


def test_a_label_that_is_refused_shows_in_the_status():
    plan = decide(observing(stack({}, ran(), labels={})))
    refused = plan.if_refused(plan.writes[0], ApiError(422, "a policy says no"))
    assert (steps(refused), "Stalled" in holding(body_of(refused, STATUS))) == ([STATUS], True)
