"""Stacks, their Workspaces and their runs, as earlier releases left them."""

import gzip
import json
import time

from ebbtide.agent.plans.saved import SAVED_FORM
from ebbtide.controllers.stack import wakes
from ebbtide.controllers.stack.sources import revisions
from ebbtide.hosts import replay
from ebbtide.kube import conditions
from ebbtide.kube.kinds import CONFIG_MAP, POD, SECRET
from ebbtide.kube.objects import annotation, is_deleting, label
from ebbtide.kube.secrets import SecretView
from ebbtide.recommender.history import History
from ebbtide.recommender.tuning import Tuning
from ebbtide.resources import names
from ebbtide.resources.kinds import PROGRAM, STACK, STACK_PLAN, UPDATE, WORKSPACE
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update import runs
from ebbtide.resources.update.records import Usage
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import Assignment, WorkspaceView
from ebbtide.runtime.hints import Changed, Resume, Resync, Wake, read
from tests.formats.sample import each_sample
from tests.formats.upgrade import Upgrade

PROJECT = 'resource "terraform_data" "lasting" {}\noutput "id" { value = terraform_data.lasting.id }\n'


def look_at(upgrade, *stacks):
    for name in stacks:
        for function in ("stack", "workspace", "stack"):
            upgrade.wake(function, name)


def end_run(upgrade, name, *facts):
    """As its agent would."""
    update = upgrade.get(UPDATE, upgrade.get(STACK, name)["status"]["currentUpdate"]["name"])
    status = UpdateView(update).status_complete(runs.SUCCEEDED, "", time.time(), [runs.left_on_pod([]), *facts])
    upgrade.kube.set_status(UPDATE.ref_to(update), update, status)
    look_at(upgrade, name)


@each_sample("runs")
def test_a_log_is_printed_no_stack_runs_again_a_run_goes_on_and_a_timer_fires(upgrade, sample, monkeypatch):
    upgrade.check_whole(upgrade.restore())
    upgrade.start()
    [rest], [timer] = upgrade.pending(Resync), [hint for hint in upgrade.pending(Wake) if hint.name == "retained"]
    assert (rest.kind, bool(rest.token)) == (STACK.name, True)
    upgrade.dispatch(rest.event())
    look_at(upgrade, "reclaimed", "retained", "busy")
    assert len(upgrade.all(UPDATE)) == 3
    for name in ("reclaimed", "retained"):
        stack, before = upgrade.get(STACK, name), sample.find(STACK, name)["status"]
        assert conditions.holds(stack, "Ready")
        assert (stack["status"]["lastUpdate"], stack["status"]["outputs"]) == (before["lastUpdate"], before["outputs"])
    assert upgrade.get(WORKSPACE, "reclaimed") is None
    assert "Resources: 2 added" in upgrade.cli("logs", "reclaimed").stdout

    pod, running = sample.find(POD, "busy-workspace-0"), sample.find(STACK, "busy")["status"]["currentUpdate"]["name"]
    assert WorkspaceView(upgrade.get(WORKSPACE, "busy")).assignment == Assignment(running, pod["metadata"]["uid"])
    assert UpdateView(upgrade.get(UPDATE, running)).is_running
    assert not is_deleting(upgrade.pod("busy"))
    end_run(upgrade, "busy")
    last = upgrade.get(STACK, "busy")["status"]["lastUpdate"]
    assert (last["name"], last["state"]) == (running, "succeeded")

    assert upgrade.get(WORKSPACE, "retained")
    sample.turn_back_clock(monkeypatch, later=3600)
    upgrade.dispatch(timer.event())
    assert upgrade.get(WORKSPACE, "retained") is None


@each_sample("runs")
def test_the_next_run_starts_from_the_stored_state(live_site, new_repository, sample, tmp_path):
    """On today's clock, so the sample's Update has expired and is deleted meanwhile."""
    upgrade = Upgrade(live_site, sample, new_repository, tmp_path)
    try:
        upgrade.restore(lambda obj: "reclaimed" in obj["metadata"]["name"])
        moved = {"projectRepo": upgrade.repository.url, "commit": upgrade.repository.commit({"main.tf": PROJECT})}
        upgrade.patch(STACK, "reclaimed", spec=moved)
        assert upgrade.ended(name="reclaimed")["outputs"] == sample.find(STACK, "reclaimed")["status"]["outputs"]
    finally:
        upgrade.clear()


@each_sample("runs")
def test_a_recording_is_read_whole(sample):
    hints = [read(event) for _, event in replay.load([sample.folder / "recording.jsonl"])]
    assert len(hints) == len(sample.documents("recording.jsonl"))
    assert None not in hints
    changed = {(hint.kind, hint.namespace, hint.name) for hint in hints if isinstance(hint, Changed)}
    assert {(kind.name, sample.name, "reclaimed") for kind in (STACK, WORKSPACE)} < changed


@each_sample("local")
def test_a_pod_with_the_only_copy_of_the_state_stays_and_a_suspended_stack_rests(upgrade, sample, monkeypatch):
    upgrade.check_whole(upgrade.restore())
    upgrade.start(workspace_image="next")
    upgrade.annotate(names.RETAIN_FOR, "1m")
    sample.turn_back_clock(monkeypatch, later=3600)
    look_at(upgrade, "app", "suspended")
    assert [write for write in upgrade.writes if write.verb == "delete" or write.ref.kind == UPDATE] == []
    assert annotation(upgrade.get(WORKSPACE), names.STATE_ON_POD) == upgrade.pod()["metadata"]["uid"]
    assert conditions.find(upgrade.get(STACK), "WorkspaceReclaimed").reason == "Kept"
    assert upgrade.get(WORKSPACE, "suspended") is None


@each_sample("usage")
def test_a_history_of_use_counts_no_run_twice_and_takes_the_next(upgrade, sample):
    upgrade.check_whole(upgrade.restore())
    upgrade.start()
    look_at(upgrade, "app")
    stack, before = upgrade.get(STACK), sample.find(STACK, "app")
    used = UpdateView(upgrade.get(UPDATE, stack["status"]["lastUpdate"]["name"])).usage
    history = History.load(json.loads(annotation(stack, names.USAGE)), Tuning())
    assert (history.count, history.tracks["runs"].peak) == (1, used.memory)
    assert list(history.hourly["cpu"].values()) == [used.cpu]
    assert conditions.find(stack, "Sized") == conditions.find(before, "Sized")
    for key in (names.RUN_REQUESTS, names.POD_SIZE):
        assert annotation(upgrade.get(WORKSPACE), key) == sample.find(WORKSPACE, "app")["metadata"]["annotations"][key]

    end_run(upgrade, "app", Usage(2**30, 500).condition())
    history = History.load(json.loads(annotation(upgrade.get(STACK), names.USAGE)), Tuning())
    assert (history.count, history.tracks["runs"].peak) == (2, 2**30)


@each_sample("order")
def test_the_slot_stays_with_its_holder_and_then_passes_on_in_order(upgrade, sample):
    def holders():
        upgrade.dispatch(wakes.SLOT_TABLE.event())
        [table] = upgrade.all(CONFIG_MAP)
        return [line.split()[-1] for line in table["data"]["holders"].splitlines()]

    upgrade.check_whole(upgrade.restore())
    upgrade.start(max_runs=1, home_namespace=upgrade.namespace)
    commit = sample.find(STACK, "queued")["spec"]["commit"]
    assert revisions.stored(StackView(upgrade.get(STACK, "busy"))) == commit
    look_at(upgrade, "busy", "queued", "dependent")
    assert holders() == ["busy"]
    assert label(upgrade.get(STACK, "queued"), names.SLOT_REQUEST) == label(
        sample.find(STACK, "queued"), names.SLOT_REQUEST
    )

    upgrade.queue.purge()
    end_run(upgrade, "busy")
    assert upgrade.get(STACK, "busy")["status"]["lastUpdate"]["lastSuccessfulCommit"] == commit
    upgrade.deliver()
    assert label(upgrade.get(STACK, "dependent"), names.WAITS_FOR) is None
    assert holders() == ["queued"]
    assert upgrade.get(WORKSPACE, "queued")


@each_sample("approval")
def test_a_held_plan_is_shown_and_can_be_approved_and_the_history_is_whole(upgrade, sample):
    upgrade.check_whole(upgrade.restore())
    upgrade.start()
    look_at(upgrade, "app")
    held = StackView(upgrade.get(STACK)).held_plan
    assert held == StackView(sample.find(STACK, "app")).held_plan
    assert 'triggers_replace = "echo made" -> "echo again"' in upgrade.cli("plan", "app").stdout
    [run] = json.loads(upgrade.cli("history", "app", "-o", "json").stdout)["runs"]
    assert (run["approver"], run["changes"]["create"]) == ("admin", 2)
    packed = SecretView(upgrade.get(SECRET, names.plan_secret(held.update))).data["plan"]
    assert SAVED_FORM.decode(gzip.decompress(packed)).steps["terraform_data.command"][0] == "replace"
    upgrade.patch(STACK_PLAN, held.update, spec={"decision": "Approve", "by": "admin"})
    look_at(upgrade, "app")
    assert StackView(upgrade.get(STACK)).saved_plan.approved_by == "admin"


@each_sample("monorepo")
def test_outputs_open_and_only_a_changed_value_runs_the_stack_that_uses_it(upgrade, sample):
    upgrade.check_whole(upgrade.restore())
    upgrade.start()
    base = StackView(upgrade.get(STACK, "base"))
    assert (base.files.paths, upgrade.cli("outputs", "base", "id").stdout.strip()) == (["base"], base.outputs["id"])
    look_at(upgrade, "base", "app")
    assert upgrade.all(WORKSPACE) == []
    upgrade.patch(CONFIG_MAP, "base-outputs", data={"id": "another"})
    look_at(upgrade, "app")
    assert StackView(upgrade.get(STACK)).inputs.changed == ["ConfigMap/base-outputs"]
    assert upgrade.get(WORKSPACE)


@each_sample("polls")
def test_a_poll_reaches_the_stacks_that_were_left(upgrade, sample):
    upgrade.check_whole(upgrade.restore())
    upgrade.start()
    [rest] = upgrade.pending(Resume)
    upgrade.queue.purge()
    upgrade.dispatch(rest.event())
    assert {"b", "c"} <= {hint.name for hint in upgrade.pending(Wake)}

    upgrade.queue.purge()
    upgrade.dispatch(Changed.of(PROGRAM.ref(upgrade.namespace, "web")).event())
    assert {hint.name for hint in upgrade.pending(Wake)} == {"a", "b", "c"}
