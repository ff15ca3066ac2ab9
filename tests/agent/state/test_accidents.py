"""State and resources outlive what people do by mistake."""

import base64
import json
import random

import pytest

from ebbtide.kube import conditions
from ebbtide.kube.kinds import CONFIG_MAP, NAMESPACE, POD, SECRET
from ebbtide.kube.objects import annotation, is_deleting
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE
from ebbtide.resources.workspace.view import WorkspaceView
from tests.agent.state.notes import PROJECT, STATE, accept, stalled
from tests.support.waiting import stays
from tests.support.world import PROBE

LARGE = 'resource "terraform_data" "large" {\n  triggers_replace = sensitive(file("${var.folder}/noise"))\n}\n'


def versions(world):
    return json.loads(world.cli("state", "history", "app", "-o", "json").stdout)["versions"]


def pulled(world, *flags):
    return json.loads(world.cli("state", "pull", "app", *flags).stdout)


def noise(world, size):
    """A quarter of it is random, which compresses far worse than a real state."""
    chance = random.Random(size)
    text = "".join(base64.b64encode(chance.randbytes(750)).decode() + "a" * 3000 for _ in range(size // 4000))
    (world.folder / "noise").write_text(text)
    world.commit = world.repository.commit({"main.tf": PROBE, "large.tf": LARGE})
    return text


def parts(world):
    return [each["metadata"]["name"] for each in world.all(SECRET) if "part" in each.get("data", ())]


@pytest.mark.long
def test_a_state_of_50_mb_outlives_its_pod_and_is_never_read_in_part(live):
    text = noise(live, 50_000_000)
    live.stack(workspaceReclaimPolicy="Delete")
    live.ended()
    live.gone(WORKSPACE)
    assert text in live.cli("state", "pull", "app").stdout
    live.patch(SECRET, parts(live)[3], data={"part": ""})
    assert "missing or damaged" in live.cli("state", "pull", "app", code=1).stderr


@pytest.mark.long
def test_a_state_in_parts_serves_a_new_pod_and_goes_with_its_destroy(live):
    noise(live, 6_000_000)
    live.stack(workspaceReclaimPolicy="Delete", destroyOnFinalize=True)
    first = live.ended()["outputs"]["id"]
    live.gone(WORKSPACE)
    live.ask_for_run("again")
    assert live.ended()["outputs"]["id"] == first
    assert len(parts(live)) == 2 * len(versions(live)) == 4
    live.delete(STACK)
    live.gone(STACK)
    live.until(lambda: not live.secrets())


@pytest.mark.long
def test_the_last_ten_versions_are_kept_whatever_their_size(live):
    def push(serial, size, *flags, code=0):
        state = {"version": 4, "lineage": "a", "serial": serial, "noise": random.Random(serial).randbytes(size).hex()}
        file.write_text(json.dumps(state), encoding="utf-8-sig" if serial == 2 else "utf-8")
        return live.cli("state", "push", "app", file, "--stack=dev", *flags, code=code)

    file = live.folder / "state.json"
    for serial, size in enumerate([1_500_000, 200_000, *[10] * 7, 1_100_000, 10], start=1):
        assert push(serial, size).stderr == ""
    assert [each["serial"] for each in versions(live)] == list(range(11, 1, -1))
    assert len(parts(live)) == 3
    assert "--force" in push(5, 10, code=1).stderr
    assert "no version 1" in live.cli("state", "restore", "app", "1", code=2).stderr
    assert len(pulled(live, "--version=2")["noise"]) == 400_000
    live.cli("state", "restore", "app", "10")
    assert (pulled(live)["serial"], versions(live)[0]["version"]) == (10, 12)
    file.write_text("not a state")
    assert "neither a state" in live.cli("state", "push", "app", file, code=2).stderr
    live.cli("state", "forget", "app")
    live.until(lambda: not live.secrets())


@pytest.mark.long
def test_an_erased_state_is_restored_from_its_history(in_cluster, live):
    in_cluster.applied(workspaceReclaimPolicy="Delete")
    live.delete(STACK)
    live.gone(STACK)
    in_cluster.backend.erase()
    in_cluster.start()
    stalled(live, "StateLost")
    assert "--yes" in live.cli("state", "forget", "app", code=2).stderr
    live.cli("state", "restore", "app", versions(live)[0]["version"])
    live.ask_for_run("restored")
    live.ended()
    assert in_cluster.made() == ["first"]


@pytest.mark.long
def test_no_command_changes_the_state_under_a_run_unless_it_is_forced(live):
    live.stack()
    live.ended()
    assert "not locked" in live.cli("unlock", "app").stdout
    live.switch("hold", True)
    live.ask_for_run("again")
    live.until(lambda: len(live.runs()) == 2)
    for command in (["state", "restore", "app", "1"], ["state", "forget", "app", "--yes"], ["unlock", "app"]):
        assert "is using the state" in live.cli(*command, code=1).stderr
    assert "Released" in live.cli("unlock", "app", "--force").stdout
    live.cli("state", "restore", "app", "1")


@pytest.mark.parametrize("size", [4000, pytest.param(6_000_000, marks=pytest.mark.long)])
@pytest.mark.long
def test_a_deleted_namespace_lets_the_run_save_and_waits_for_its_state_to_be_released(live, size):
    def held_by():
        found = conditions.find(live.kube.get(namespace), "NamespaceFinalizersRemaining")
        return found.message if found else ""

    namespace, text = NAMESPACE.ref("", live.namespace), noise(live, size)
    live.stack(destroyOnFinalize=True)
    live.ended()
    serial = pulled(live)["serial"]
    live.switch("hold", True)
    live.ask_for_run("again")
    live.until(lambda: len(live.runs()) == 2)
    live.kube.request("DELETE", namespace.path)
    live.gone(POD, "app" + names.POD_SUFFIX)
    live.kube.patch(namespace, {"metadata": {"labels": {"look": "again"}}})  # Or Kubernetes may wait five minutes.
    assert STATE in live.condition("Stalled", "NamespaceTerminating").message
    live.until(lambda: is_deleting(live.get(SECRET, STATE)) and names.STATE_FINALIZER in held_by())
    live.patch(STACK, spec={"destroyOnFinalize": False})
    live.gone(STACK)
    assert (pulled(live)["serial"] > serial, text in json.dumps(pulled(live))) == (True, True)
    assert "state pull" in live.cli("state", "forget", "app", code=2).stderr
    live.cli("state", "forget", "app", "--yes")
    live.until(lambda: not live.secrets())


def test_an_update_that_is_deleted_during_its_run_saves_its_state_and_never_runs_again(in_cluster, live):
    live.switch("hold", True)
    in_cluster.start()
    in_cluster.until_paused()
    name = WorkspaceView(live.get(WORKSPACE)).assignment.update
    live.delete(UPDATE, name)
    live.patch(UPDATE, name, metadata={"finalizers": None})
    stalled(live, "UpdateDeleted")
    live.condition("Ready", "UpdateDeleted", kind=WORKSPACE)
    live.switch("hold", False)
    live.until(lambda: not annotation(live.get(WORKSPACE), names.ASSIGNMENT))
    stays(lambda: not live.all(UPDATE))
    live.ask_for_run("again")
    assert "0 added" in live.ended()["lastUpdate"]["message"]
    assert in_cluster.made() == ["first"]


def test_a_run_that_would_delete_everything_waits_for_a_person(notes, live):
    notes.applied(config=notes.spec(notes=["first", "second"])["config"])
    (gone,) = [each for each in live.all(CONFIG_MAP) if each["data"]["text"] == "second"]
    live.delete(CONFIG_MAP, gone["metadata"]["name"])  # So the plan deletes fewer than the state has.
    notes.commit({"main.tf": PROJECT.partition("resource ")[0]})
    assert "deletes every resource (2)" in stalled(live, "DeletesEverything")
    assert notes.made() == ["first"]
    accept(live)
    live.ended()
    assert notes.made() == []


@pytest.mark.long
def test_state_on_the_pods_disk_outlives_the_pod(in_cluster, live):
    live.commit = live.repository.commit({"backend.tf": 'terraform {\n  backend "local" {}\n}\n'})
    in_cluster.applied(destroyOnFinalize=True)
    live.condition("StateDurable", "Copied")
    live.delete(POD, "app" + names.POD_SUFFIX)
    live.patch(STACK, spec={"workspaceReclaimPolicy": "Delete"})
    live.ended()
    live.gone(WORKSPACE)
    assert in_cluster.made() == ["first"]
    live.delete(STACK)
    live.gone(STACK)
    assert in_cluster.made() == []
    live.until(lambda: not live.secrets())
