"""A run that is killed makes nothing twice."""

import json

import pytest
import yaml

from ebbtide.kube.kinds import CONFIG_MAP, POD, SECRET, Kind
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import dig, secret_data
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from tests.agent.state.notes import EXAMPLES, PROJECT, accept, import_blocks, kill, lose_node, stalled

VOLUME_CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
# No volume is ever bound to it, so the provider waits in the middle of its create.
SLOW = """
resource "kubernetes_persistent_volume_claim_v1" "slow" {
  metadata {
    generate_name = "slow-"
    namespace     = var.namespace
  }
  spec {
    access_modes = ["ReadWriteOnce"]
    resources { requests = { storage = "1Mi" } }
  }
}
"""
GATE = 'resource "terraform_data" "gate" {\n provisioner "local-exec" { command = var.pause }\n}\n'
GATED = PROJECT.replace("for_each = var.notes", "for_each = var.notes\n depends_on = [terraform_data.gate]") + GATE


def log_so_far(world):
    name = dig(world.get(STACK), "status", "currentUpdate", "name") or "none"
    return secret_data(world.get(SECRET, names.log_secret(name)) or {}).get("log", b"").decode()


def pause_before_any_create(notes, world):
    world.commit = world.repository.commit({"main.tf": GATED})
    world.switch("hold", True)
    notes.start()
    notes.until_paused()


@pytest.mark.long
def test_the_example_goes_from_apply_through_a_kill_and_an_import_to_destroy(notes, live):
    example = next(yaml.safe_load_all((EXAMPLES / "recovery/notes.yaml").read_text()))["spec"]
    here = {"projectRepo": live.repository.url, "repoDir": None, "serviceAccountName": None, "commit": None}
    live.switch("hold", True)
    live.stack(**merge(example, notes.spec()) | notes.spec() | here)
    notes.until_paused()
    kill(live)
    live.switch("hold", False)
    message = stalled(live, "ResourcesUntracked")
    (note,) = live.all(CONFIG_MAP)
    blocks = import_blocks(live.cli("explain", "app").stdout)
    assert (
        f'  to = kubernetes_config_map_v1.note["first"]\n  id = "{live.namespace}/{note["metadata"]["name"]}"' in blocks
    )
    assert blocks == import_blocks(message) == import_blocks(live.cli("logs", "app").stdout.partition("ResourcesUn")[0])

    live.repository.commit({"imports.tf": blocks})
    live.ask_for_run("imported")
    assert "1 imported" in live.ended()["lastUpdate"]["message"]
    assert [each["metadata"]["uid"] for each in live.all(CONFIG_MAP)] == [note["metadata"]["uid"]]
    live.delete(STACK)
    live.gone(STACK)
    assert notes.made() == []
    live.until(lambda: not live.secrets())


@pytest.mark.parametrize("end", [lose_node, lambda world: kill(world, "tofu")], ids=["node", "engine"])
@pytest.mark.long
def test_what_a_later_run_made_is_listed_however_it_died(notes, live, end):
    notes.applied()
    (live.folder / "paused").unlink()
    live.switch("hold", True)
    notes.configure(notes=["first", "second"])
    notes.until_paused()
    if end is lose_node:  # Until the cluster has heard of the lock, that is not provably ours.
        live.until(lambda: "second" in log_so_far(live).partition("$ tofu apply")[2])
    end(live)
    live.switch("hold", False)
    message = stalled(live, "ResourcesUntracked")
    assert ('note["second"]' in message, 'note["first"]' in message) == (True, False)
    assert notes.made() == ["first", "second"]

    (stray,) = [each for each in live.all(CONFIG_MAP) if each["data"]["text"] == "second"]
    live.delete(CONFIG_MAP, stray["metadata"]["name"])
    accept(live)
    live.ended()
    assert notes.made() == ["first", "second"]


@pytest.mark.long
def test_a_create_whose_provider_died_is_not_tried_again_even_by_a_new_stack(in_cluster, live):
    live.commit = live.repository.commit({"slow.tf": SLOW})
    in_cluster.start()
    live.until(lambda: live.all(VOLUME_CLAIM))
    in_cluster.until_paused()
    kill(live, "terraform-provider")
    assert "slow was being made, and its id is not known" in stalled(live, "ResourcesUntracked")
    live.delete(STACK)
    live.gone(STACK)
    in_cluster.start()
    assert "note" not in stalled(live, "ResourcesUntracked")
    assert (len(live.all(VOLUME_CLAIM)), in_cluster.made()) == (1, ["first"])


@pytest.mark.long
def test_a_replacement_that_a_killed_run_made_can_be_imported(in_cluster, live):
    notes = in_cluster
    notes.applied()
    (live.folder / "paused").unlink()
    live.switch("hold", True)
    notes.commit({"main.tf": PROJECT.replace('"note-"', '"memo-"').replace("= var.notes\n  dep", "= 2\n  dep")})
    notes.until_paused()
    kill(live)
    live.switch("hold", False)
    notes.commit({"imports.tf": import_blocks(stalled(live, "ResourcesUntracked"))})
    assert "1 imported" in live.ended()["lastUpdate"]["message"]
    assert notes.made() == ["first"]


def test_where_nothing_can_be_missing_the_run_is_retried_and_its_own_lock_released(notes, live):
    pause_before_any_create(notes, live)
    kill(live)
    live.switch("hold", False)
    live.ended()
    assert notes.made() == ["first"]
    assert ("Releasing the lock" in live.cli("logs", "app").stdout) == bool(notes.backend.files)


@pytest.mark.long
def test_after_a_lost_node_any_planned_create_may_have_begun(in_cluster, live):
    pause_before_any_create(in_cluster, live)
    lose_node(live)
    assert "may have been begun" in stalled(live, "ResourcesUntracked")


@pytest.mark.long
def test_the_lock_of_another_stays_until_a_person_releases_it(in_bucket, live):
    bucket = in_bucket.backend
    in_bucket.applied(retryMaxBackoffDurationSeconds=None)
    lock = {"ID": "theirs", "Who": "someone@elsewhere", "Created": "2020-01-01T00:00:00Z"}
    bucket.write(json.dumps(lock).encode(), f"{bucket.KEY}.tflock")
    live.ask_for_run("again")
    assert "someone@elsewhere" in live.ended("failed")["lastUpdate"]["message"]
    live.condition("Reconciling", "StateLocked")
    assert bucket.is_locked()
    live.cli("unlock", "app")
    live.ended()
    assert not bucket.is_locked()
    assert names.ACCEPT in live.get(STACK)["metadata"]["annotations"]


@pytest.mark.long
def test_a_create_that_was_refused_before_an_interrupt_is_simply_retried(in_cluster, live):
    refused = 'resource "kubernetes_secret_v1" "refused" {\n metadata {\n name = "a"\n namespace = "none"\n }\n}\n'
    live.commit = live.repository.commit({"refused.tf": refused})
    live.switch("hold", True)
    in_cluster.start(retryMaxBackoffDurationSeconds=None)
    live.until(lambda: "refused: Creation errored" in log_so_far(live))
    live.delete(POD, "app" + names.POD_SUFFIX)
    live.ended("failed")
    live.switch("hold", False)
    in_cluster.commit({"refused.tf": None})
    live.ended()
    assert in_cluster.made() == ["first"]
