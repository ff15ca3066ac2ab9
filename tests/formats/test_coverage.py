"""Whatever today's code can store has a sample. `tests/formats/record.py` makes one."""

import pytest

from ebbtide.controllers import registry
from ebbtide.install import crds
from ebbtide.runtime import hints
from ebbtide.runtime.hints import Resume
from tests.formats.sample import event_in, hint_in, samples


@pytest.fixture(scope="module")
def entries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("queues")
    return [entry for sample in samples() for entry in sample.sqlite_queue(folder).entries()]


def test_every_kind_has_a_sample_in_its_stored_version_and_with_its_status():
    served = {
        (f"{spec['group']}/{version['name']}", spec["names"]["kind"], "status" in version.get("subresources", {}))
        for spec in (definition["spec"] for definition in crds.definitions())
        for version in spec["versions"]
        if version["storage"]
    }
    stored = {(obj["apiVersion"], obj["kind"], "status" in obj) for each in samples() for obj in each.documents()}
    # Only the Pulumi operator writes the status of a Program.
    assert served - stored == {("pulumi.com/v1", "Program", True)}
    assert ("pulumi.com/v1", "Program", False) in stored


def test_every_type_of_event_has_a_sample(entries):
    recorded = {event["type"] for sample in samples() for event in sample.documents("recording.jsonl")}
    stored = recorded | {event_in(entry).get_type() for entry in entries}
    assert {type_ for type_ in hints.TYPES if type_.startswith(hints.OUR_PREFIX)} == stored


def test_every_function_that_resumes_has_a_sample_of_its_progress(entries):
    resumed = {hint.function for hint in map(hint_in, entries) if isinstance(hint, Resume)}
    assert {job.name for each in registry.load_all() for job in each.jobs} == resumed


def test_every_stored_marker_still_has_its_function(entries):
    named = {hint.function for hint in map(hint_in, entries) if not isinstance(hint, hints.Resync)}
    assert named <= {part.name for each in registry.load_all() for part in each.parts}
