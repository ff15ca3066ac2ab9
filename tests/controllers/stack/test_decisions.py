"""What the stack function decides from what it has read."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack.decide import decide
from ebbtide.controllers.stack.observe import Seen
from ebbtide.controllers.stack.wish import read_wish
from ebbtide.git.credentials import SourceError
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import dig, encode_data
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, WORKSPACE
from ebbtide.resources.workspace.schema import SOURCES
from ebbtide.runtime import children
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

DELETE, DESTROY = {"workspaceReclaimPolicy": "Delete"}, {"destroyOnFinalize": True}
ON_DISK = {"backend": "file:///state"}
CURRENT = {"currentUpdate": {"name": "app-1", "generation": 1, "commit": OLD}}
STATUS, RECLAIM, START, RELEASE = "status Stack", "delete Workspace", "create Update", "patch Stack"


def see(stored, *, busy=False, revision=OLD, **more):
    """The Stack beside the ready Workspace that it asked for."""
    try:
        wish = read_wish(stored)
    except BadInput as error:
        return Seen(NOW, stored, error, **more)
    applied = children.ensure(WORKSPACE, wish.workspace_at(OLD, more.get("artifact")), None)[0].body
    notes = applied["metadata"]["annotations"] | ({names.ASSIGNMENT: "by-hand/uid-pod"} if busy else {})
    ready = builders.with_meta(applied, **meta("app", uid="uid-workspace", annotations=notes))
    ready["status"] = {"observedGeneration": 1, "conditions": [condition("Ready")]}
    return Seen(NOW, stored, wish, **{"workspace": ready, "revision": revision} | more)


def status_after(seen):
    return body_of(decide(seen), STATUS)


def test_the_finalizer_goes_on_before_a_workspace_is_made_at_the_resolved_commit():
    plan = decide(see(stack(finalizers=[]), workspace=None, revision=NEW))
    assert steps(plan) == ["patch Stack", "apply Workspace", STATUS]
    assert body_of(plan, "apply Workspace")["spec"]["git"]["ref"] == NEW


def test_a_run_is_recorded_before_it_is_made_under_a_name_that_two_invocations_agree_on():
    first, second = decide(see(stack())), decide(replace(see(stack()), now=NOW + 5))
    assert steps(first) == [STATUS, START]
    assert body_of(first, STATUS)["currentUpdate"]["name"] == first.writes[1].ref.name == second.writes[1].ref.name


def test_a_run_that_was_recorded_but_never_made_is_made_under_its_recorded_name():
    assert body_of(decide(see(stack(status=CURRENT))), START)["metadata"]["name"] == "app-1"


@pytest.mark.parametrize(
    ("phase", "expected"), [("running", [STATUS]), ("waiting", [STATUS, "status Update"])], ids=["awaited", "canceled"]
)
def test_an_outdated_run_is_dropped_only_if_it_has_not_begun(phase, expected):
    assert steps(decide(see(stack(status=CURRENT, generation=2), update=update(phase)))) == expected


@pytest.mark.parametrize(
    ("seen", "state", "reason"),
    [
        (see(stack(INVALID)), "Stalled", "SpecInvalid"),
        (see(stack(), revision=SourceError("no such branch")), "Stalled", "SourceUnavailable"),
        (see(stack(), workspace=builders.workspace()), "Stalled", "WorkspaceFailed"),
        (see(stack(DELETE, ran("failed", failures=3))), "Stalled", "UpdateFailed"),
        (see(stack(DELETE, ran("failed"))), "Reconciling", "RetryingAfterFailure"),
        (see(stack(DELETE, ran("failed", reason="StateLocked"))), "Reconciling", "StateLocked"),
        (see(stack(DELETE, ran(), annotations={names.SUSPEND: "True"})), "Suspended", "Suspended"),
    ],
)
def test_a_stack_that_cannot_go_on_says_why_and_touches_nothing_else(seen, state, reason):
    assert steps(decide(seen)) == [STATUS]
    assert holding(status_after(seen))[state] == reason
    assert holding(status_after(seen)).keys() & {"Ready", "Reconciling", "Stalled", "Suspended"} == {state}


def test_state_on_the_pods_disk_stands_in_no_policys_way():
    assert START in steps(decide(see(stack(DELETE | ON_DISK))))


@pytest.mark.parametrize(
    ("spec", "notes", "ago", "reclaimed"),
    [
        ({}, {}, 10**6, False),
        (DELETE, {}, 0, True),
        ({}, {names.RETAIN_FOR: "30m"}, 1799, False),
        (DELETE, {names.RETAIN_FOR: "30m"}, 1799, False),
        ({}, {names.RETAIN_FOR: "30m"}, 1802, True),
    ],
)
def test_after_a_success_the_policy_decides_whether_the_workspace_goes(spec, notes, ago, reclaimed):
    seen = see(stack(spec, ran(ago=ago), annotations=notes))
    plan = decide(seen)
    assert "Ready" in holding(body_of(plan, STATUS))
    assert [write.observed for write in plan.writes if write.verb == "delete"] == [seen.workspace] * reclaimed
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
    assert steps(decide(see(stack(spec, status, **DELETING), busy=busy))) == expected


@pytest.mark.parametrize("revision", [NEW, SourceError("no such branch")])
def test_a_destroy_uses_the_commit_that_made_the_resources(revision):
    plan = decide(see(stack(DESTROY, ran(), **DELETING), revision=revision))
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
def test_a_result_is_folded_in_and_only_retries_of_the_same_wish_count(before, outcome, state, failures, good_commit):
    status = status_after(see(stack(status=before | CURRENT), update=update(outcome)))
    last = status["lastUpdate"]
    assert (last["state"], last["failures"], last.get("lastSuccessfulCommit")) == (state, failures, good_commit)
    assert "currentUpdate" not in status


@pytest.mark.parametrize(
    ("secret_keys", "data", "shown"),
    [
        ('["key"]', {"key": b'"hunter2"', "n": b"[1]", "nothing": b"null"}, {"key": "[secret]", "n": [1]}),
        ("garbled", {"key": b'"hunter2"'}, {"key": "[secret]"}),
        ("[]", {"big": b'"%s"' % (b"x" * 500_000), "n": b"1"}, {"big": "[too large: see the Secret out]", "n": 1}),
    ],
)
def test_outputs_are_shown_unless_secret_or_large(secret_keys, data, shown):
    outputs = {"metadata": meta("out", annotations={names.SECRET_OUTPUTS: secret_keys}), "data": encode_data(data)}
    seen = see(stack(status=CURRENT), update=update("UpdateSucceeded"), outputs=outputs)
    assert status_after(seen)["outputs"] == shown


@st.composite
def situations(draw):
    def one_of(*choices):
        return draw(st.sampled_from(choices))

    spec = one_of(DELETE, {}) | one_of({}, DESTROY, {"continueResyncOnCommitMatch": True}, ON_DISK, INVALID)
    status = one_of(ran(ago=100), ran(), ran("failed"), ran("failed", 100), ran("failed", failures=3), {})
    run = one_of(None, *map(update, ["UpdateSucceeded", "UpdateFailed", "Canceled", "running", "waiting"]))
    notes = [{"annotations": note} for note in ({names.RETAIN_FOR: "1m"}, {names.SUSPEND: "true"})]
    stored = stack(spec, status | (CURRENT if run else {}), **one_of({}, {}, {"generation": 2}, DELETING, *notes))
    revision, gone = one_of(OLD, OLD, OLD, NEW, SourceError("down")), one_of({}, {}, {"workspace": None})
    return see(stored, busy=draw(st.booleans()), revision=revision, update=run, **gone)


@settings(max_examples=400)
@given(situations())
def test_deciding_again_after_the_status_write_writes_no_status_and_announces_nothing_new(seen):
    plan = decide(seen)
    if STATUS in steps(plan) and not plan.again:
        status = body_of(plan, STATUS)
        run = seen.update if dig(status, "currentUpdate", "name") == "app-1" else None
        second = decide(replace(seen, now=NOW + 1, stack=seen.stack | {"status": status}, update=run))
        assert set(steps(second)) <= set(steps(plan)) - {STATUS}
        assert not any(notice.warning for notice in second.events)


@settings(max_examples=400)
@given(situations())
def test_a_workspace_is_deleted_only_when_idle_after_a_success_and_if_the_policy_says_so(seen):
    plan = decide(seen)
    if RECLAIM in steps(plan):
        status = body_of(plan, STATUS)
        assert names.ASSIGNMENT not in seen.workspace["metadata"]["annotations"]
        assert (status["lastUpdate"]["state"], status.get("currentUpdate")) == ("succeeded", None)
        assert names.STATE_ON_POD not in seen.workspace["metadata"]["annotations"]
        assert DELETE.items() <= seen.stack["spec"].items() or dig(seen.stack, "metadata", "annotations")


PROGRAM = NO_GIT | DESTROY | {"programRef": {"name": "p"}}
ARTIFACT, PROJECT = {"url": "program:p", "digest": "sha256:1"}, {"projectInfo": {"name": "p", "runtime": "yaml"}}
UNFETCHED = ran("failed", 100, "SourceUnavailable", type="destroy")


@pytest.mark.parametrize(
    ("spec", "status", "revision", "source"),
    [
        pytest.param(PROGRAM, ran() | PROJECT, "1@x", "flux", id="the source, while it is there"),
        pytest.param(PROGRAM, ran() | PROJECT, SourceError("gone"), "projectInfo", id="gone"),
        pytest.param(DESTROY, UNFETCHED | PROJECT, OLD, "projectInfo", id="could not be fetched"),
        pytest.param(PROGRAM | {"runProgram": True}, ran() | PROJECT, SourceError("gone"), None, id="runProgram"),
        pytest.param(PROGRAM, ran(), SourceError("gone"), None, id="not Pulumi"),
    ],
)
def test_only_pulumi_destroys_without_its_source(spec, status, revision, source):
    plan = decide(see(stack(spec, status, **DELETING), workspace=None, revision=revision, artifact=ARTIFACT))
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
    seen = see(stack(PROGRAM, ran(lastAttemptedCommit=recorded)), revision="3@sha256:a", artifact=ARTIFACT)
    assert (START in steps(decide(seen))) == runs


def previewed(name, pending, outcome="UpdateSucceeded"):
    done = update(outcome, name, {"type": "preview"})
    done["status"]["conditions"] += [condition("ChangesPending", pending, message="1 to add")] * (pending is not None)
    return done


CHECKED = {"annotations": {names.DRIFT_CHECK: "1h"}}


def test_a_check_for_drift_is_a_preview_that_leaves_the_stack_ready():
    assert decide(see(stack({}, ran(ago=3599), **CHECKED))).requeue_at == NOW + 1
    plan = decide(see(stack({}, ran(ago=3600), **CHECKED)))
    assert {"type": "preview", "refresh": True}.items() <= body_of(plan, START)["spec"].items()
    assert "Ready" in holding(body_of(plan, STATUS))


def test_a_stack_that_changes_during_a_check_is_not_ready():
    status = ran() | {"currentUpdate": {"name": "app-drift1", "generation": 1}}
    assert "Ready" not in holding(status_after(see(stack({}, status, generation=2), update=update("running"))))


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
    plan = decide(see(stack({}, before, **CHECKED), update=previewed("app-drift1", pending, outcome)))
    status = body_of(plan, STATUS)
    assert holding(status).keys() == {"Ready", "LastUpdateSucceeded", *holds}
    assert (status["lastUpdate"], plan.requeue_at) == (before["lastUpdate"], NOW + 3600)
    assert [notice.reason for notice in plan.events] == warned


@pytest.mark.parametrize(
    ("run", "drifted"),
    [(update("UpdateSucceeded"), False), (update("UpdateFailed"), True), (previewed("app-1", True), True)],
)
def test_drift_stands_until_a_sync_succeeds(run, drifted):
    before = CURRENT | {"conditions": [condition("Drifted")]}
    assert ("Drifted" in holding(status_after(see(stack({}, before), update=run)))) == drifted


@pytest.mark.parametrize(
    ("old", "expected"),
    [({}, [STATUS, RECLAIM]), ({"env": [{"name": "PULUMI_BACKEND_URL", "value": "file:///s"}]}, [STATUS])],
)
def test_the_operators_workspace_is_replaced_for_a_run_unless_it_has_the_state(old, expected):
    theirs = builders.workspace(old, ownerReferences=[STACK.owner_reference(stack())])
    assert steps(decide(see(stack(), workspace=theirs))) == expected
    assert steps(decide(see(stack({}, ran()), workspace=theirs))) == [STATUS]


def test_a_destroy_that_lacks_its_source_is_stalled_with_the_remedy_and_still_retried():
    plan = decide(see(stack(DESTROY, ran("failed", 0, "SourceUnavailable", type="destroy"), **DELETING)))
    assert (holding(body_of(plan, STATUS))["Stalled"], plan.requeue_at) == ("SourceUnavailable", NOW + 10)
    assert "restore it" in str(body_of(plan, STATUS))


@pytest.mark.parametrize("status", [{}, CURRENT])
def test_an_update_that_is_refused_is_tried_again_only_after_a_wait_each_time(status):
    for now in (NOW, NOW + 30):
        plan = decide(replace(see(stack(status=status)), now=now))
        refused = plan.if_refused(plan.writes[steps(plan).index(START)], ApiError(403, "no"))
        status = body_of(refused, STATUS)
        assert steps(decide(replace(see(stack(status=status)), now=now + 29))) == []


def test_a_label_that_is_refused_shows_in_the_status():
    plan = decide(see(stack({}, ran(), labels={})))
    refused = plan.if_refused(plan.writes[0], ApiError(422, "a policy says no"))
    assert (steps(refused), "Stalled" in holding(body_of(refused, STATUS))) == ([STATUS], True)
