"""What the agent writes is what an earlier release reads, so that a rollback finds its state."""

import json

import pytest

from ebbtide.agent.state import snapshot
from ebbtide.agent.state.history import INDEX_FORM, Index, Version
from ebbtide.agent.state.journal import Create, Journal
from ebbtide.agent.state.location import Location
from ebbtide.agent.state.parts import PartSet
from ebbtide.agent.state.record import RECORD_FORM, Entry, StoredRecord
from ebbtide.agent.state.secret import PARTS_FORM, decode
from ebbtide.agent.state.snapshot import Identity
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.kube.secrets import SecretView
from ebbtide.resources.update import runs

STATE, PARTS = Identity("a", 2, 1, "x"), PartSet("t", 2, "s")
STORED_STATE = {"lineage": "a", "serial": 2, "resources": 1, "digest": "x"}


def test_a_record_has_every_key_even_where_there_is_no_journal():
    journal = Journal("app-2", "up", "pod", 1.5, creates={"a.b": Create("a.b", "a")})
    record = StoredRecord("dev", {"dev": Entry(STATE, "here", "app-2", journal=journal)})
    create = {"address": "a.b", "type": "a", "stage": "planned", "id": "", "replaces": [], "run": ""}
    run = {"run": "app-2", "type": "up", "host": "pod", "began": 1.5, "held_lock_at": 0, "pid": 0}
    entry = {"state": STORED_STATE, "place": "here", "run": "app-2", "untracked": []}
    entry |= {"journal": run | {"creates": {"a.b": create}}, "locker": None}
    text = json.dumps({"own": "dev", "stacks": {"dev": entry}})
    assert (RECORD_FORM.encode(record), RECORD_FORM.decode(text)) == (text, record)


@pytest.mark.parametrize(("parts", "stored"), [(None, None), (PARTS, ["t", 2, "s"])])
def test_the_index_of_a_history_lists_parts_as_an_array(parts, stored):
    index = Index([Version(1, "noon", "app-1", STATE, 9, "s", parts)], {"t": 2})
    version = {"number": 1, "time": "noon", "by": "app-1", "identity": STORED_STATE, "size": 9, "sha256": "s"}
    text = json.dumps({"versions": [version | {"parts": stored}], "sets": {"t": 2}})
    assert (INDEX_FORM.encode(index), INDEX_FORM.decode(text)) == (text, index)


def test_a_damaged_secret_is_named():
    with pytest.raises(EbbtideError, match="the Secret one is damaged"):
        decode(PARTS_FORM, b'["t"]', SecretView({"metadata": {"name": "one"}}))


@pytest.mark.parametrize(
    ("location", "reason", "where"),
    [
        (Location(secret="a.b"), "Durable", "the Secret a.b"),
        (Location("OpenTofu's s3 backend"), "Durable", "OpenTofu's s3 backend"),
        (
            Location("file:///a b", "c"),
            "Copied",
            "file:///a b on the pod's disk, and is copied to the Secret c after each run",
        ),
    ],
)
def test_the_location_of_a_state_is_read_back_from_its_condition(location, reason, where):
    condition = location.condition()
    assert (condition.reason, condition.message) == (reason, f"The state is in {where}.")
    assert Location.of(condition) == location


def test_state_that_is_only_on_a_pod_is_in_no_secret():
    assert Location.of(runs.on_pod_disk("file://.")).secret == ""


def test_a_pushed_file_may_have_a_bom_and_crlf_but_must_be_utf8():
    assert snapshot.as_engines_read("{}\r\n".encode("utf-8-sig")) == b"{}\n"
    with pytest.raises(BadInput, match="not UTF-8"):
        snapshot.as_engines_read("{}".encode("utf-16"))
