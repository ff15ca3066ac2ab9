"""What the workspace function decides from what it has read."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.common.times import format_time
from ebbtide.controllers.workspace.decide import decide
from ebbtide.controllers.workspace.observe import Seen
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube.kinds import POD, ROLE, SERVICE, STATEFUL_SET
from ebbtide.kube.merge import merge
from ebbtide.pods import oom
from ebbtide.resources import names
from tests.support.builders import DELETING, NOW, body_of, condition, holding, meta, steps, update, with_meta, workspace

ASSIGNED = {"annotations": {names.ASSIGNMENT: "app-1/uid-pod"}, "finalizers": [names.RUN_FINALIZER]}
HOLDS_STATE = {"annotations": {names.STATE_ON_POD: "uid-pod"}}
READY, NEW_IMAGE = {"conditions": [condition("Ready")]}, {"image": "other"}
STATUS, SETTINGS = "status Workspace", AllSettings()


def plan_for(stored, *updates, pod_status=READY, **more):
    """Decides for a Workspace whose children and pod were made from an empty spec."""
    made = [write for write in decide(Seen(NOW, workspace()), SETTINGS).writes if write.verb == "apply"]
    live = {w.ref.kind: with_meta(w.body, **meta(w.ref.name)) | {"status": {"observedGeneration": 1}} for w in made}
    owner = STATEFUL_SET.owner_reference(live[STATEFUL_SET])
    metadata = live[STATEFUL_SET]["spec"]["template"]["metadata"] | meta("pod", ownerReferences=[owner])
    seen = Seen(NOW, stored, live, list(updates), POD.new(metadata, status=pod_status))
    return decide(replace(seen, **more), SETTINGS)


def main_is(**states):
    return {"containerStatuses": [{"name": "pulumi", **states}]}


def killed(at, **how):
    return {"terminated": {"exitCode": 137, "reason": "Error", "finishedAt": format_time(at)} | how}


BAD_IMAGE = main_is(state={"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}})


def test_a_new_workspace_gets_its_rights_before_its_pod():
    made = [f"apply {kind}" for kind in ("ServiceAccount", "Role", "RoleBinding", "Service", "StatefulSet")]
    assert steps(decide(Seen(NOW, workspace()), SETTINGS)) == [*made, STATUS]


@pytest.mark.parametrize("pod_status", [READY, BAD_IMAGE, {}])
def test_a_settled_workspace_costs_no_write_whether_or_not_it_is_ready(pod_status):
    status = body_of(plan_for(workspace(), pod_status=pod_status), STATUS)
    second = plan_for(workspace() | {"status": status}, pod_status=pod_status, now=NOW + 60)
    assert (steps(second), second.events, "Ready" in holding(status)) == ([], [], pod_status == READY)


@pytest.mark.parametrize(
    ("spec", "seen", "stalled", "words"),
    [
        ({}, {"pod_status": BAD_IMAGE}, "ImagePullBackOff", "no such image"),
        ({}, {"pod_status": {"conditions": [condition("PodScheduled", False, message="no cpu")]}}, None, "no cpu"),
        ({}, {"pod_status": {"phase": "Failed", "reason": "Evicted"}}, None, "Evicted"),
        ({}, {"pod": None, "pod_refusal": "exceeded quota"}, "FailedCreate", "exceeded quota"),
        ({}, {"children": {SERVICE: SERVICE.new(meta("app-workspace"))}}, "NameConflict", "Service/team/app-workspace"),
        ({"flux": {"url": "x"}}, {}, "SpecInvalid", "spec.flux"),
        ({"podTemplate": {"spec": {"containers": None}}}, {}, "SpecInvalid", "pulumi cannot be removed"),
    ],
)
def test_the_status_says_why_there_is_no_ready_pod_and_nothing_is_assigned(spec, seen, stalled, words):
    plan = plan_for(workspace(spec), update(), **seen)
    status = body_of(plan, STATUS)
    assert (steps(plan), holding(status)) == ([STATUS, "status Update"], {"Stalled": stalled} if stalled else {})
    assert words in status["conditions"][0]["message"]


def test_a_change_of_source_or_config_keeps_the_pod():
    changed = {"local": {"dir": "/p"}, "stacks": [{"name": "dev", "config": [{"key": "k", "value": 1}]}]}
    assert steps(plan_for(workspace(changed))) == [STATUS]


def test_a_new_image_replaces_the_pod_unless_it_has_a_run_or_the_only_state():
    assert "apply StatefulSet" in steps(plan_for(workspace(NEW_IMAGE)))
    assert "apply StatefulSet" not in steps(plan_for(workspace(NEW_IMAGE, **ASSIGNED), update("running")))
    guarded = plan_for(workspace(NEW_IMAGE, **HOLDS_STATE))
    assert (steps(guarded), holding(body_of(guarded, STATUS))) == ([STATUS], {"Stalled": "StateAtRisk"})


@pytest.mark.parametrize(("metadata", "deleted"), [({}, True), (HOLDS_STATE, False)])
def test_a_broken_outdated_pod_is_deleted_unless_it_has_the_only_state(metadata, deleted):
    owner = STATEFUL_SET.owner_reference({"metadata": meta("app-workspace")})
    outdated = POD.new(meta("pod", ownerReferences=[owner], annotations={names.REVISION_HASH: "old"}), status=BAD_IMAGE)
    assert ("delete Pod" in steps(plan_for(workspace(**metadata), pod=outdated))) == deleted


@pytest.mark.parametrize(
    "first",
    [
        update(**DELETING),
        update("UpdateFailed"),
        update(spec={"workspaceName": "other"}),
        update(spec={"ttlAfterCompleted": "soon"}),
        update(annotations={names.PINNED_TO: "uid-app/0"}),
        update(name="app-unwanted", annotations={names.PINNED_TO: "uid-app/1"}),
    ],
)
def test_the_oldest_update_that_may_run_is_assigned_after_its_rights_exist(first):
    plan = plan_for(workspace(), first, update(name="app-2"), update(name="app-3"), wanted_by_stack="app-1")
    assert body_of(plan, "patch Workspace")["metadata"]["annotations"][names.ASSIGNMENT] == "app-2/uid-pod"
    assert steps(plan)[-2:] == ["patch Workspace", STATUS]
    assert "apply Role" in steps(plan)


@given(st.sampled_from(["waiting", "running"]), st.sampled_from([{}, NEW_IMAGE, {"flux": {"url": "x"}}]), st.booleans())
def test_an_assignment_and_its_pod_stand_until_the_update_is_complete(phase, spec, deleting):
    stored = workspace(spec, **ASSIGNED, **(DELETING if deleting else {}))
    plan = plan_for(stored, update(name="app-0"), update(phase))
    assert not {"patch Workspace", "apply StatefulSet", "delete Pod"} & set(steps(plan))


@pytest.mark.parametrize("metadata", [{}, DELETING])
def test_a_complete_update_frees_the_workspace(metadata):
    freed = body_of(plan_for(workspace(**ASSIGNED, **metadata), update("UpdateFailed")), "patch Workspace")["metadata"]
    assert (freed["annotations"][names.ASSIGNMENT], freed["finalizers"]) == (None, [])


@pytest.mark.parametrize(
    ("seen", "words"),
    [
        ({"pod": None}, "went away"),
        ({"pod": POD.new(meta("successor"), status=READY)}, "went away"),
        ({"pod_status": {"phase": "Failed", "reason": "Evicted"}}, "Evicted"),
        ({"pod_status": main_is(state=killed(NOW + 5))}, "137"),
        ({"pod_status": READY | main_is(lastState=killed(NOW + 5))}, "137"),
        ({"pod_status": main_is(state=killed(NOW + 5, reason="OOMKilled", exitCode=1))}, "exit code 1 "),
        ({"pod": POD.new(meta("successor"), status=main_is(state=killed(NOW + 5, reason="OOMKilled")))}, "went away"),
    ],
)
def test_a_run_whose_agent_is_dead_fails_and_says_why(seen, words):
    status = body_of(plan_for(workspace(**ASSIGNED), update("running"), **seen), "status Update")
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


def test_an_agent_gets_rights_only_by_name_and_to_secrets_only_during_a_run():
    (idle,) = (w.body["rules"] for w in decide(Seen(NOW, workspace()), SETTINGS).writes if w.ref.kind == ROLE)
    assert [(rule["resources"], rule["resourceNames"]) for rule in idle] == [(["workspaces"], ["app"])]
    stored = workspace({"git": {"url": "git://h/r", "auth": {"token": {"name": "git", "key": "k"}}}})
    rules = body_of(plan_for(stored, update()), "apply Role")["rules"]
    assert all(rule["resourceNames"] and not {"create", "*"} & set(rule["verbs"]) for rule in rules)
    secrets = {name: r["verbs"] for r in rules if r["resources"] == ["secrets"] for name in r["resourceNames"]}
    state = names.state_secret("app", "dev")
    assert secrets.keys() == {"git", "app-1-log", "app-1-stack-outputs", state, f"{state}.history", "app-state-record"}
    assert secrets["git"] == ["get"]


@pytest.mark.parametrize(("spec", "runs"), [({}, True), ({"target": ["x"]}, False), ({"expectNoChanges": True}, False)])
def test_an_old_agent_that_has_the_state_gets_no_run_whose_limits_it_would_ignore(spec, runs):
    made = body_of(decide(Seen(NOW, workspace()), SETTINGS), "apply StatefulSet")
    old = {
        "metadata": {"annotations": {names.REVISION_HASH: "old"}},
        "spec": {"containers": [{"name": "pulumi", "command": ["ebbtide-agent"]}]},
    }
    live = with_meta(merge(made, {"spec": {"template": old}}), **meta("app-workspace")) | {
        "status": {"observedGeneration": 1}
    }
    pod = POD.new(old["metadata"] | meta("pod", ownerReferences=[STATEFUL_SET.owner_reference(live)]), status=READY)
    plan = plan_for(workspace(**HOLDS_STATE), update(spec=spec), children={STATEFUL_SET: live}, pod=pod)
    assert ("patch Workspace" in steps(plan), "Ready" in holding(body_of(plan, STATUS))) == (runs, runs)
