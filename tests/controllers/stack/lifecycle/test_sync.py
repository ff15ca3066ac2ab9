"""When a Stack runs, and with what."""

import json
import shutil
import time

import pytest

from ebbtide.common.times import format_time
from ebbtide.kube.kinds import EVENT, SECRET, STATEFUL_SET
from ebbtide.kube.objects import dig
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE
from tests.support.waiting import stays
from tests.support.world import PROBE


def backdate(world):
    """Moves the last run into the past, to just before the shortest period is over."""
    last = {"lastResyncTime": format_time(time.time() - 57)}
    world.kube.patch(STACK.ref(world.namespace, "app"), {"status": {"lastUpdate": last}}, "status")


def test_changed_and_removed_config_reaches_the_next_run_in_the_same_pod(live):
    live.stack()
    live.ended()
    pod = live.pod()["metadata"]["uid"]
    hostile = '${file("/etc/hostname")} $(id) "; exit 1 # ü'
    for word in (hostile, None):
        live.patch(STACK, spec={"config": {"word": word}})
        live.ended()
    assert live.runs() == ["one", hostile, "unset"]
    assert live.pod()["metadata"]["uid"] == pod


def test_a_rotated_secret_reaches_the_next_run_and_nothing_else(live):
    word, suffix = live.secret("word", value="first-word"), live.secret("suffix", value="-first-suffix")
    live.stack(config={"word": None}, secretsRef={"word": word}, envRefs={"SUFFIX": suffix})
    live.ended()
    pod = live.pod()["metadata"]["uid"]
    live.secret("word", value="second-word")
    live.secret("suffix", value="-second-suffix")
    live.ask_for_run("rotated")
    assert live.ended()["outputs"]["word"] == "[secret]"
    assert live.runs() == ["first-word-first-suffix", "second-word-second-suffix"]
    assert live.pod()["metadata"]["uid"] == pod

    log = live.cli("logs", "app").stdout
    assert "[secret][secret]" in log
    objects = json.dumps([live.all(kind) for kind in (STACK, WORKSPACE, UPDATE, STATEFUL_SET, EVENT)])
    agent_log = (live.site.cluster.folder / "pods" / pod / "agent.log").read_text()
    for text in (log, objects, agent_log, *(server.log.read_text() for server in live.site.servers)):
        assert "second-" not in text


def test_a_new_commit_on_the_branch_runs_and_an_unchanged_branch_does_not(live):
    live.stack(commit=None, branch="main", annotations={names.POLL_EVERY: "1s"})
    live.ended()
    stays(lambda: live.runs() == ["one"], seconds=4)
    newer = live.repository.commit({"extra.tf": 'output "extra" {\n  value = [1, { a = true }]\n}\n'})
    live.until(lambda: dig(live.get(STACK), "status", "lastUpdate", "lastSuccessfulCommit") == newer)
    assert live.get(STACK)["status"]["outputs"]["extra"] == [1, {"a": True}]


def test_a_resync_runs_although_nothing_changed(live):
    live.stack(continueResyncOnCommitMatch=True)
    live.ended()
    backdate(live)
    live.until(lambda: live.runs() == ["one", "one"])


@pytest.mark.long
def test_failures_are_retried_three_times_and_then_wait_for_a_person(live):
    live.switch("fail", True)
    live.stack()
    assert "ebbtide reconcile" in live.condition("Stalled", "UpdateFailed").message
    assert len(live.runs()) == 4
    assert "failed" in live.cli("reconcile", "app", "--wait", code=1).stderr
    live.switch("fail", False)
    assert "succeeded" in live.cli("reconcile", "app", "--wait").stdout


@pytest.mark.long
def test_a_suspended_stack_runs_only_once_it_is_resumed(live):
    live.stack()
    live.ended()
    live.cli("suspend", "app")
    live.patch(STACK, spec={"config": {"word": "two"}})
    live.condition("Suspended")
    assert "ebbtide resume app" in live.cli("explain", "app").stdout
    stays(lambda: live.runs() == ["one"])
    live.cli("resume", "app")
    live.ended()
    assert live.runs() == ["one", "two"]


def test_a_change_during_a_run_waits_for_it_and_then_runs(live):
    live.switch("hold", True)
    live.stack()
    live.until(live.runs)
    live.patch(STACK, spec={"config": {"word": "two"}, "workspaceTemplate": {"spec": {"image": "another"}}})
    stays(lambda: len(live.all(UPDATE)) == 1)
    live.switch("hold", False)
    live.ended()
    assert live.runs() == ["one", "two"]
    assert [update["status"]["message"][:15] for update in live.all(UPDATE)] == ["Apply complete!"] * 2


def test_preview_and_refresh_change_nothing(live):
    live.stack(preview=True)
    assert live.ended()["lastUpdate"]["message"].startswith("Plan: 2 to add")
    live.create(UPDATE, "look", spec={"workspaceName": "app", "stackName": "dev", "type": "refresh"})
    live.condition("Failed", "UpdateSucceeded", "look", UPDATE)
    assert live.runs() == []


def test_an_output_that_encodes_a_secret_is_hidden(live):
    encoded = 'output "url" {\n  value = urlencode(var.word)\n}\noutput "data" {\n  value = base64encode(var.word)\n}\n'
    live.commit = live.repository.commit({"main.tf": PROBE, "encoded.tf": encoded})
    live.stack(config={"word": None}, secretsRef={"word": live.secret("word", value="s3cr3t/p@ss word")})
    outputs = live.ended()["outputs"]
    assert outputs["url"] == outputs["data"] == "[secret]"


def test_an_update_goes_after_its_ttl_with_its_log_and_the_stack_keeps_the_result(live):
    live.stack(updateTemplate={"spec": {"ttlAfterCompleted": "2s"}})
    live.ended()
    live.until(lambda: not live.all(UPDATE) and not any(map(UPDATE.owner_of, live.all(SECRET))))
    stays(lambda: live.get(STACK)["status"]["outputs"]["word"] == "one" and live.runs() == ["one"])


def test_a_missing_branch_is_stalled_until_it_exists(live):
    live.stack(commit=None, branch="later")
    assert "no branch or tag later" in live.condition("Stalled", "SourceUnavailable").message
    live.repository.git("branch", "later")
    live.ended()


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"projectRepo": "--upload-pack=touch pwned"}, "spec.projectRepo"),
        ({"repoDir": "../../etc"}, "spec.repoDir"),
        ({"commit": None, "branch": "--help"}, "spec.branch"),
        ({"programRef": {"name": "p"}}, "spec.programRef"),
        ({"workspaceTemplate": {"spec": {"resources": {"limits": {"cpu": "much"}}}}}, "resources.limits.cpu"),
        ({"annotations": {names.RETAIN_FOR: "soon"}}, names.RETAIN_FOR),
        ({"annotations": {"ebbtide.dev/suspended": "true"}}, "ebbtide.dev/suspended"),
    ],
)
def test_an_invalid_spec_is_stalled_with_the_field_named(live, spec, field):
    live.stack(**spec)
    assert field in live.condition("Stalled", "SpecInvalid").message
    assert live.get(WORKSPACE) is None
    live.delete(STACK)
    live.gone(STACK)


@pytest.mark.skipif(not shutil.which("pulumi"), reason="the Pulumi CLI is not on the PATH")
def test_pulumi_runs_a_yaml_program(live):
    program = "name: probe\nruntime: yaml\nconfig:\n  word: {type: string}\noutputs:\n  word: ${word}\n"
    live.commit = live.repository.commit({"Pulumi.yaml": program})
    live.stack(
        backend=f"file://{live.folder}",
        config={"folder": None},
        envRefs={"PULUMI_CONFIG_PASSPHRASE": live.secret("passphrase", value="for-the-test")},
        destroyOnFinalize=True,
    )
    assert live.ended()["outputs"] == {"word": "one"}
    live.delete(STACK)
    live.gone(STACK)


def test_the_engine_annotation_overrides_the_files(live):
    live.commit = live.repository.commit({"main.tf": PROBE, "Pulumi.yaml": "name: decoy\n"})
    live.stack(annotations={names.ENGINE: "OpenTofu"})
    live.ended()
    assert live.runs() == ["one"]
