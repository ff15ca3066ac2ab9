"""A Stack knows its state, and changes nothing on any other."""

import json
import subprocess

import pytest

from ebbtide.kube import conditions
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import finalizers
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from tests.agent.state.notes import STATE, Bucket, InCluster, accept, stalled


def test_an_erased_state_stalls_until_it_is_back(notes, live):
    assert "serial" in conditions.find({"status": notes.applied()}, "TracksResources").message
    backup = notes.backend.read()
    notes.backend.erase()
    live.ask_for_run("again")
    assert "2 resources" in stalled(live, "StateLost")
    live.delete(STACK)
    live.gone(STACK)
    notes.start()
    stalled(live, "StateLost")
    notes.backend.write(backup)
    live.ask_for_run("it is back")
    live.ended()
    assert notes.made() == ["first"]


@pytest.mark.long
def test_a_backup_that_was_put_back_runs_only_once_it_is_accepted(notes, live):
    notes.applied()
    backup = notes.backend.read()
    notes.configure(notes=["first", "second"])
    live.ended()
    notes.backend.write(backup)
    live.ask_for_run("again")
    assert "is an older one" in stalled(live, "StateMismatch")
    assert "has the id" in live.cli("accept", "app", "0123456789", code=2).stderr
    assert notes.made() == ["first", "second"]
    accept(live)
    live.ended()
    assert notes.made() == ["first", "second", "second"]


@pytest.mark.long
def test_a_renamed_stack_starts_afresh_only_when_told_and_each_time_anew(notes, live):
    notes.applied(workspaceReclaimPolicy="Delete")
    live.patch(STACK, spec={"stack": "prod"})
    assert f"ebbtide accept {live.namespace}/app " in stalled(live, "StateMoved")
    assert notes.made() == ["first"]
    accept(live)
    live.ended()
    live.patch(STACK, spec={"stack": "dev"})
    assert "is another one" in stalled(live, "StateMismatch")
    assert notes.made() == ["first", "first"]


@pytest.mark.long
def test_a_state_that_moves_with_its_backend_is_followed_unasked(in_cluster, live, moto, programs):
    notes, bucket = in_cluster, Bucket(live, moto)
    notes.env |= bucket.env
    notes.applied(stack="default", destroyOnFinalize=True)
    (folder := live.folder / "by-hand").mkdir()
    (folder / "backend.tf.json").write_text(bucket.files["backend.tf.json"])
    (folder / "pulled").write_bytes(before := notes.backend.read())
    notes.commit(bucket.files)
    stalled(live, "StateMoved")

    for command in (["init"], ["state", "push", "pulled"]):
        subprocess.run([programs / "tofu", *command], cwd=folder, env=notes.env, check=True)
    assert json.loads(bucket.read("notes.tfstate"))["lineage"] != json.loads(before)["lineage"]
    live.ask_for_run("moved")
    live.ended()
    assert finalizers(live.get(SECRET, names.state_secret("app", "default"))) == []

    notes.commit(bucket.backend("elsewhere.tfstate"))
    stalled(live, "StateLost")
    bucket.write(bucket.read("notes.tfstate"), "elsewhere.tfstate")
    live.ask_for_run("copied")
    live.ended()
    assert notes.made() == ["first"]
    live.delete(STACK)
    live.until(lambda: not (live.secrets() or notes.made()))


@pytest.mark.long
def test_a_dropped_backend_stalls_a_run_and_a_destroy(in_bucket, live):
    in_bucket.applied(destroyOnFinalize=True)
    in_bucket.commit({"backend.tf.json": None})
    stalled(live, "StateMoved")
    live.delete(STACK)
    assert "destroyOnFinalize to false" in stalled(live, "StateMoved")
    assert in_bucket.made() == ["first"]


@pytest.mark.long
def test_a_new_stack_does_not_start_empty_beside_the_default_workspace(in_bucket, live):
    in_bucket.applied(stack="default")
    live.delete(STACK)
    live.gone(STACK)
    in_bucket.start()
    assert "set `stack` to `default`" in stalled(live, "StateMoved")
    live.patch(STACK, spec={"stack": "default"})
    live.ended()
    assert in_bucket.made() == ["first"]


@pytest.mark.long
def test_a_state_in_the_source_goes_to_one_stack_alone(in_cluster, live):
    notes = in_cluster
    notes.applied()
    live.commit = live.repository.commit({"terraform.tfstate": notes.backend.read().decode()})
    live.delete(STACK)
    live.gone(STACK)
    live.stack("one", **notes.spec())
    live.ended(name="one")
    live.stack("two", **notes.spec(notes=["second"]))
    assert f"the Stack {live.namespace}/one" in stalled(live, "StateShared", "two")
    assert notes.made() == ["first"]
    live.patch(STACK, "two", spec={"commit": live.repository.commit({"terraform.tfstate": None})})
    live.ended(name="two")
    assert notes.made() == ["first", "second"]


@pytest.mark.long
def test_a_second_stack_in_another_namespace_neither_runs_on_a_state_nor_destroys_it(in_bucket, live, neighbour):
    in_bucket.applied()
    neighbour.stack(**in_bucket.spec(notes=["second"]), destroyOnFinalize=True)
    assert f"the Stack {live.namespace}/app" in stalled(neighbour, "StateShared")
    neighbour.delete(STACK)
    stalled(neighbour, "StateShared")
    live.ask_for_run("the first goes on")
    live.ended()
    assert in_bucket.made() == ["first"]


@pytest.mark.long
def test_of_two_stacks_that_begin_on_one_empty_state_one_runs(in_bucket, live, neighbour):
    worlds = {"first": live, "second": neighbour}
    for note, world in worlds.items():
        world.stack(**in_bucket.spec(notes=[note]), stack="default", retryOnUpdateConflict=True)

    def having(type_):
        return [note for note, world in worlds.items() if conditions.holds(world.get(STACK), type_)]

    live.until(lambda: having("Ready") and having("Stalled"))
    assert in_bucket.made() == having("Ready")
    stalled(worlds[having("Stalled")[0]], "StateShared")


@pytest.mark.long
def test_a_stack_whose_record_went_with_its_state_still_knows_that_it_had_resources(in_cluster, live):
    in_cluster.applied()
    in_cluster.backend.erase()
    for name in (names.state_record("app"), names.state_history(STATE)):
        live.delete(SECRET, name)
    live.ask_for_run("again")
    stalled(live, "StateLost")
    assert in_cluster.made() == ["first"]


@pytest.mark.long
def test_a_check_for_drift_finds_a_lost_state_and_its_remedy_works(live):
    live.stack(annotations={names.DRIFT_CHECK: "1h"})
    first = live.ended()["outputs"]["id"]
    InCluster(live).erase()
    live.annotate(names.DRIFT_CHECK, "1s")
    assert "ebbtide accept" in live.condition("DriftChecked", "StateLost").message
    accept(live)
    live.until(lambda: live.get(STACK)["status"]["outputs"]["id"] != first)
