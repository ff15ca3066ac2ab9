"""Saved events, and the rule that nothing is written at rest."""

import json
import random
import time
from pathlib import Path

import jsonschema
import pytest
import yaml

from ebbtide.dev.node import LocalNode
from ebbtide.hosts.loops import running
from ebbtide.kube.kinds import SECRET, STATEFUL_SET
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE
from ebbtide.runtime import hints
from tests.support.commands import ebbtide, serving
from tests.support.waiting import stays

EVENTS = Path(__file__).parents[2] / "events"
SAMPLES = sorted(EVENTS.glob("*.json"))


def replay(world, kubeconfig, *args):
    flags = [f"--kubeconfig={kubeconfig}", f"--queue=sqlite:///{world.folder}/replay.db", "-ojson"]
    return json.loads(ebbtide("replay", *args, *flags).stdout)["events"]


def test_there_is_a_sample_of_every_type_that_we_accept():
    types = {json.loads(sample.read_text())["type"] for sample in SAMPLES}
    assert types == hints.TYPES


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_a_sample_fits_one_schema(sample):
    schemas = [json.loads(path.read_text()) for path in EVENTS.glob("schemas/*.json")]
    event = json.loads(sample.read_text())
    assert sum(jsonschema.Draft202012Validator(schema).is_valid(event) for schema in schemas) == 1


def test_the_samples_replay_and_a_dry_run_writes_nothing(bare, proxy):
    bare.stack("retained")
    moved = bare.folder / "samples.json"
    moved.write_text("".join(sample.read_text() for sample in SAMPLES).replace("default", bare.namespace))
    results = replay(bare, proxy.kubeconfig, moved, "--dry-run")
    assert {result["outcome"] for result in results} == {"handled"}
    assert f"Workspace/{bare.namespace}/retained" in {write["object"] for each in results for write in each["writes"]}
    assert proxy.writes() == []
    replay(bare, proxy.kubeconfig, moved)
    assert bare.get(WORKSPACE, "retained")


@pytest.mark.long
def test_a_recording_replayed_twice_or_shuffled_changes_nothing(bare, proxy, keep):
    keep(running(LocalNode(bare.kube, bare.folder / "pods", disposable=True).run))
    recording = bare.folder / "recording.jsonl"
    with serving(bare.site.account, bare.folder, f"--record={recording}", "--sweep-interval=1") as server:
        bare.stack("kept", commit=None, branch="main")
        bare.stack("reclaimed", workspaceReclaimPolicy="Delete")
        bare.condition("WorkspaceReclaimed", "Retained", "kept")
        bare.condition("WorkspaceReclaimed", "Reclaimed", "reclaimed")
        bare.until(lambda: not bare.pod("reclaimed"))
        time.sleep(2)  # The last events are still on their way.
        written = server.metric("ebbtide_writes_total")
        stays(lambda: server.metric("ebbtide_writes_total") == written, seconds=3)

    def state():
        return [bare.all(kind) for kind in (STACK, WORKSPACE, UPDATE, SECRET, STATEFUL_SET)]

    before, lines = state(), recording.read_text().splitlines()
    (shuffled := bare.folder / "shuffled.yaml").write_text(
        yaml.safe_dump_all(map(json.loads, random.Random(1).sample(lines, len(lines))))
    )
    assert len(replay(bare, proxy.kubeconfig, recording, recording, shuffled)) == 3 * len(lines) > 30
    # The slot table's own event may drop the rows of finished runs, which otherwise stay until the room is needed.
    assert [each for each in proxy.writes() if not each.path.endswith(names.SLOT_TABLE)] == []
    assert state() == before
    assert bare.runs() == ["one", "one"]


@pytest.mark.long
def test_shuffled_events_alone_take_a_new_stack_to_reclaimed_with_one_run(bare, keep):
    keep(running(LocalNode(bare.kube, bare.folder / "pods", disposable=True).run))
    recording = bare.folder / "recording.jsonl"
    with serving(bare.site.account, bare.folder, f"--record={recording}"):
        bare.stack(workspaceReclaimPolicy="Delete", destroyOnFinalize=True)
        bare.ended()
        bare.delete(STACK)
        bare.gone(STACK)
        bare.until(lambda: not bare.pod() and not bare.secrets())
    lines, order = recording.read_text().splitlines(keepends=True), random.Random(2)

    def replay_shuffled():
        recording.write_text("".join(order.sample(lines, len(lines))))
        replay(bare, bare.site.account, recording)
        return bare.get(STACK)["status"].get("lastUpdate") and not bare.get(WORKSPACE)

    bare.stack(workspaceReclaimPolicy="Delete", config={"word": "replayed"})
    bare.until(replay_shuffled)
    assert bare.runs() == ["one", "destroyed", "replayed"]


def test_a_bad_event_is_named_by_file_and_line_and_nothing_runs(bare, proxy):
    good = json.dumps(json.loads((EVENTS / "sweep.json").read_text()))
    (file := bare.folder / "bad.jsonl").write_text(f'{good}\n\n{{"specversion": "1.0"}}\n')
    assert (
        f"{file}:3: the event has no id" in ebbtide("replay", file, f"--kubeconfig={proxy.kubeconfig}", code=2).stderr
    )
    assert proxy.requests == []


def test_a_recording_tells_what_happened_and_can_be_narrowed_by_object_and_time(bare):
    recording = bare.folder / "recording.jsonl"
    with serving(bare.site.account, bare.folder, f"--record={recording}"):
        for name in ("app", "other"):
            bare.stack(name, config={"word": "not-for-the-recording"})
            bare.until(lambda: bare.get(STATEFUL_SET, f"{name}-workspace"))  # noqa: B023
    assert "not-for-the-recording" not in recording.read_text()
    table = ebbtide("replay", recording, "--recorded", f"--object={bare.namespace}/app", "--since=1h").stdout
    assert table.split()[:5] == ["TIME", "SUBJECT", "FUNCTION", "DECISION", "REASON"]
    first = next(line for line in table.splitlines() if "Wrote" in line)
    assert first.split()[1:5] == [f"Stack/{bare.namespace}/app", "stack", "write", "Reconciling"]
    assert (f"apply Workspace/{bare.namespace}/app" in table, "/other" in table) == (True, False)
    assert "did you mean other?" in ebbtide("replay", recording, "--recorded", "--object=ohter", code=1).stderr
    assert "they go from" in ebbtide("replay", recording, "--recorded", "--until=2020-01-31", code=1).stderr
    again = replay(bare, bare.site.account, recording, "--dry-run", "--object=stack/other")
    assert {look["object"].rpartition("/")[2] for each in again for look in each["looks"]} == {"other"}
