"""The decisions of the guards on state."""

import json
from dataclasses import replace

import pytest

from ebbtide.agent.engines.pulumi.state import place_of
from ebbtide.agent.engines.tofu.events import Events
from ebbtide.agent.engines.tofu.locks import is_held_by
from ebbtide.agent.run.log import RunLog
from ebbtide.agent.state import journal, rules, snapshot
from ebbtide.agent.state.journal import Create, Journal
from ebbtide.agent.state.record import Entry
from ebbtide.agent.state.rules import Changes
from ebbtide.agent.state.snapshot import Identity, Resource
from ebbtide.common.errors import BadInput

LAST, NONE = Identity("a", 5, 2, "x"), Identity()
UP, DESTROY = (Journal("app-1", type_, "pod", 100, 200) for type_ in ("up", "destroy"))


@pytest.mark.parametrize(
    ("last", "open_run", "found", "place", "reason"),
    [
        pytest.param(LAST, None, LAST, "here", None, id="the same"),
        pytest.param(LAST, None, Identity("a", 6, 1, "y"), "here", None, id="applied by hand since"),
        pytest.param(LAST, None, LAST, "there", None, id="copied"),
        pytest.param(LAST, None, Identity("b", 1, 2, "x"), "there", None, id="migrated by OpenTofu"),
        pytest.param(Identity("a", 5), None, Identity("b", 1, 9, "y"), "there", None, id="nothing to lose"),
        pytest.param(LAST, None, NONE, "here", "StateLost", id="erased"),
        pytest.param(LAST, UP, NONE, "here", "StateLost", id="erased after a kill"),
        pytest.param(LAST, DESTROY, NONE, "here", "StateLost", id="erased after a killed destroy"),
        pytest.param(LAST, None, Identity("a", 6), "here", "StateLost", id="emptied by someone"),
        pytest.param(LAST, UP, Identity("a", 6), "here", None, id="emptied by a killed run"),
        pytest.param(LAST, DESTROY, Identity("", 6), "here", None, id="destroyed by a killed Pulumi"),
        pytest.param(LAST, UP, Identity("", 6), "here", "StateLost", id="made anew by Pulumi"),
        pytest.param(LAST, None, NONE, "there", "StateMoved", id="left behind"),
        pytest.param(LAST, None, Identity("a", 4, 2, "x"), "here", "StateMismatch", id="a backup"),
        pytest.param(LAST, None, Identity("a", 5, 2, "y"), "here", "StateMismatch", id="a fork"),
        pytest.param(LAST, None, Identity("b", 9, 2, "y"), "here", "StateMismatch", id="another"),
        pytest.param(Identity(resources=1), None, NONE, "there", "StateLost", id="known to have had some"),
        pytest.param(Identity(resources=1), None, LAST, "there", None, id="and has some"),
    ],
)
def test_only_the_last_state_a_later_one_or_its_copy_is_admitted(last, open_run, found, place, reason):
    objection = rules.compare(Entry(last, "here", "app-1", journal=open_run), found, place)
    assert (objection and objection.reason) == reason


@pytest.mark.parametrize(("deletes", "leaves", "stops"), [(2, 0, True), (1, 1, False), (0, 0, False)])
def test_a_plan_deletes_everything_only_if_nothing_is_left(deletes, leaves, stops):
    assert bool(rules.deletes_everything(Changes(deletes, leaves))) == stops


@pytest.mark.parametrize(
    ("url", "is_same"),
    [
        *((url, True) for url in ("s3://b/", "S3://b?region=x", "s3://me:hush@b")),
        *((url, False) for url in ("s3://b/dev", "s3://b?endpoint=e", "gs://b")),
    ],
)
def test_a_pulumi_backend_is_the_same_however_it_is_spelt(url, is_same):
    assert (place_of(url) == place_of("s3://b")) == is_same


@pytest.mark.parametrize(
    ("create", "tracked", "is_missing"),
    [
        (Create("a.b", "a", "made", "1"), [], True),
        (Create("a.b", "a", "made", "1"), [Resource("a.moved", "a", "1")], False),
        (Create("a.b", "a", "made", "1"), [Resource("c.b", "c", "1")], True),
        (Create("a.b", "a", "started"), [Resource("a.b", "a", "1")], False),
        (Create("a.b", "a", "started"), [Resource("a.other", "a")], True),
        (Create("a.b", "a", "started", replaces=["1"]), [Resource("a.b", "a", "1")], True),
        (Create("a.b", "a", "started", replaces=["1"]), [Resource("a.b", "a", id_) for id_ in "12"], False),
    ],
)
def test_a_create_is_tracked_by_its_id_or_by_something_new_at_its_address(create, tracked, is_missing):
    assert journal.untracked([create], tracked) == [create] * is_missing


def test_an_id_stays_text_in_its_block_and_a_long_list_is_cut_between_blocks():
    creates = [Create(f"a.b[{number}]", "a", "made", 'x"${y}\n%{z}') for number in range(100)]
    details = rules.untracked(creates, []).details
    assert details.count('  id = "x\\"$${y}\\n%%{z}"\n}') == 100
    assert rules.abridged(details).endswith("}\n# The log has the rest.")


@pytest.mark.parametrize(
    ("who", "created", "is_ours"),
    [
        ("user@pod", "1970-01-01 00:02:30.123456789 +0000 UTC", True),
        ("@pod", "1970-01-01 01:02:30 +0100 CET", True),
        ("user@other-pod", "1970-01-01 00:02:30 +0000 UTC", False),
        ("user@pod", "1970-01-01 00:01:39 +0000 UTC", False),
        ("user@pod", "1970-01-01 00:03:21 +0000 UTC", False),
        ("user@pod", "yesterday", False),
    ],
)
def test_a_lock_is_ours_only_by_its_host_and_its_time(who, created, is_ours):
    assert is_held_by({"Who": who, "Created": created}, UP) == is_ours
    assert not is_held_by({"Who": who, "Created": created}, replace(UP, held_lock_at=0))


@pytest.mark.parametrize(
    "text", ["[]", "{}", "null", '{"lineage": "a", "serial": "x"}', '{"deployment": 1}', "[" * 9999]
)
def test_what_is_no_state_is_refused_and_counts_as_having_resources(text):
    with pytest.raises(BadInput):
        snapshot.read(text.encode())
    assert snapshot.has_resources(text.encode())


def test_a_state_names_its_resources_as_a_plan_does_and_counts_no_data_source():
    instances = [{"index_key": key, "attributes": {"id": "1"}} for key in (0, "ö")]
    blocks = [
        {"module": "module.m", "mode": mode, "type": "a", "name": "b", "instances": instances}
        for mode in ("managed", "data")
    ]
    found = snapshot.read(json.dumps({"lineage": "a", "serial": 1, "resources": blocks}).encode())
    assert [each.address for each in found.resources] == ["module.m.a.b[0]", 'module.m.a.b["ö"]']


@pytest.mark.parametrize("line", ["Plan: 1 to add", "[]", '{"type": "apply_start"}', '{"type": 1}'])
def test_a_line_that_is_no_event_goes_to_the_log_as_it_is(line):
    Events(UP, (said := []).append).read(f"{line}\n".encode())
    assert said == [line]


@pytest.mark.parametrize(
    "url", ["postgres://me:hush%2Fhush@db/state", "azblob://state?sig=hush%2Fhush&a=b", "x://db?password=hush%2Fhush"]
)
def test_the_password_in_a_secret_url_is_masked_by_itself(url):
    (log := RunLog(None, None)).hide([url])
    assert log.redact("for hush/hush, or hush%2Fhush") == "for [secret], or [secret]"
