"""Outputs feed inputs, and so give the order."""

import json
import time

from ebbtide.kube.kinds import CONFIG_MAP, SECRET, Kind
from ebbtide.kube.objects import secret_data
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, STACK_PLAN, WORKSPACE
from ebbtide.resources.stack.view import OUTPUTS_PUBLISHED
from ebbtide.resources.update import runs
from tests.controllers.stack.monorepo.by_hand import output

QUOTA = Kind("v1", "ResourceQuota", "resourcequotas")
ALL = ("app", "db", "net")


def three(by_hand, **spec):
    """The app uses both others, and the database uses the network."""
    by_hand.world.stack("app", secretsRef={"id": output("net", "id"), "host": output("db", "host")}, **spec)
    by_hand.world.stack("db", secretsRef={"id": output("net", "id")}, **spec)
    by_hand.world.stack("net", **spec)
    by_hand.wake(*ALL)
    assert (by_hand.running(), len(by_hand.world.all(WORKSPACE))) == (["net"], 1)
    assert (by_hand.end("net", id=1, unused=1), by_hand.end("db", host="a"), by_hand.end()) == (["db"], ["app"], [])


def rerun(by_hand, name):
    by_hand.world.ask_for_run(str(time.time()), name)
    by_hand.wake(name)


def test_a_changed_output_runs_each_below_it_once_and_in_order(bare, by_hand):
    three(by_hand)
    rerun(by_hand, "net")
    assert by_hand.end("net", id=1, unused=2) == []
    rerun(by_hand, "net")
    assert (by_hand.end("net", id=2), by_hand.end("db", host="b"), by_hand.end()) == (["db"], ["app"], [])
    drawn = [line.partition("Ready")[0].rstrip() for line in bare.cli("get", "--tree").stdout.splitlines()[1:]]
    assert drawn == ["net", "└─ db", "   └─ app"]


def test_a_failed_or_held_stack_holds_back_all_below_it_which_say_so(bare, by_hand):
    three(by_hand)
    bare.patch(STACK, "app", spec={"secretsRef": {"id": None}})
    rerun(by_hand, "net")
    by_hand.wake("app")
    assert by_hand.end("net", runs.SPEC_INVALID) == []
    assert by_hand.says().endswith("net failed.")
    bare.annotate(names.APPROVAL, "always", "net")
    rerun(by_hand, "net")
    plan = bare.create(STACK_PLAN, by_hand.stack("net").current_update.name)
    bare.kube.set_status(STACK_PLAN.ref_to(plan), plan, {"plan": {"format": 1, "summary": ""}})
    assert by_hand.end("net") == []
    assert by_hand.says().endswith("net waits for approval.")


def test_destroys_go_in_reverse_and_wait_for_a_stack_that_stays(bare, by_hand, monkeypatch):
    three(by_hand, destroyOnFinalize=True)
    bare.delete(STACK, "net")
    by_hand.wake("net")
    assert by_hand.says("net").startswith("WaitingForDependents")
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + 10)
    by_hand.wake("net")
    assert "OutputsInUse: The destroy waits for as long as these Stacks use its outputs: app, db." in by_hand.says(
        "net"
    )
    bare.patch(STACK, "app", spec={"secretsRef": {"id": None}})
    for name in ("db", "app"):
        bare.delete(STACK, name)
    by_hand.wake("net", "db", "app")
    assert (by_hand.running(), by_hand.end("app"), by_hand.end("db"), by_hand.end("net")) == (
        ["app"],
        ["db"],
        ["net"],
        [],
    )
    assert bare.all(STACK) == []


def test_a_missing_output_and_a_cycle_stall_with_no_pod(bare, by_hand):
    def says(**spec):
        bare.patch(STACK, spec={"secretsRef": None, "configRef": None})
        bare.patch(STACK, spec=spec)
        by_hand.wake("app")
        assert bare.get(WORKSPACE) is None
        return by_hand.says()

    bare.stack(secretsRef={"a": output("net", "subnet")})
    by_hand.wake("app")
    assert by_hand.says().startswith("OutputMissing: There is no Stack net")
    bare.stack("net")
    by_hand.wake("net")
    assert by_hand.end("net", subnets=[], password="hush", sensitive=["password"]) == []
    assert by_hand.says() == "OutputMissing: The Stack net has no output subnet; did you mean subnets?"
    assert "is sensitive" in says(configRef={"a": {"name": "net-outputs", "key": "password"}})
    assert says(secretsRef={"a": output("app", "a")}).endswith("app -> app")
    bare.patch(STACK, "net", spec={"secretsRef": {"a": output("app", "a")}})
    by_hand.wake("net")
    assert says(secretsRef={"a": output("net", "subnets")}).endswith("app -> net -> app")
    assert by_hand.says("net").startswith("PrerequisiteCycle")


def test_strings_are_bare_and_sensitive_ones_stay_in_the_secret(bare, by_hand):
    bare.stack()
    by_hand.wake("app")
    by_hand.end(host="db.example.org", zones=["a"], gone=1, password="hush", sensitive=["password"])
    rerun(by_hand, "app")
    by_hand.end(host="db.example.org", zones=["a"], password="hush", sensitive=["password"])
    assert bare.get(CONFIG_MAP, "app-outputs")["data"] == {"host": "db.example.org", "zones": '["a"]'}
    assert secret_data(bare.get(SECRET, "app-outputs")) == {
        "host": b"db.example.org",
        "zones": b'["a"]',
        "password": b"hush",
    }
    listed = json.loads(bare.cli("outputs", "app", "-o", "json").stdout)
    assert listed == {"host": "db.example.org", "zones": ["a"], "password": "[secret]"}
    assert bare.cli("outputs", "app", "password").stdout == "hush\n"
    assert "did you mean host?" in bare.cli("outputs", "app", "hots", code=1).stderr


def test_outputs_from_before_an_upgrade_are_published_with_no_run_and_a_users_object_is_left_alone(bare, by_hand):
    bare.create(CONFIG_MAP, "app-outputs", data={"mine": "1"})
    bare.stack()
    by_hand.wake("app")
    by_hand.end(host="a", password="hush", sensitive=["password"])
    assert (bare.get(CONFIG_MAP, "app-outputs")["data"], "OutputsNotPublished" in bare.reasons()) == (
        {"mine": "1"},
        True,
    )
    for keys in ({"host", "password"}, {"host"}):  # The second time, the Update has expired.
        stack = by_hand.stack()
        bare.kube.set_status(stack.ref, stack.raw, stack.without_condition(OUTPUTS_PUBLISHED).status)
        bare.delete(SECRET, "app-outputs")
        by_hand.wake("app")
        assert (by_hand.running(), bare.get(SECRET, "app-outputs")["data"].keys()) == ([], keys)
        if "password" in keys:
            bare.delete(SECRET, names.outputs_secret(stack.last_update.name))


def test_the_order_of_destroys_outlasts_a_stack_between_that_has_none(bare, by_hand):
    bare.stack("net", destroyOnFinalize=True)
    bare.stack("db", secretsRef={"id": output("net", "id")})
    bare.stack("app", secretsRef={"host": output("db", "host")}, destroyOnFinalize=True)
    by_hand.wake(*ALL)
    assert (by_hand.end("net", id=1), by_hand.end("db", host="a"), by_hand.end()) == (["db"], ["app"], [])
    for name in ALL:
        bare.delete(STACK, name)
    by_hand.wake("db", "net", "app")
    assert (by_hand.running(), by_hand.end()) == (["app"], ["net"])


def test_deleted_outputs_come_back_for_a_stack_that_needs_them_with_no_run(bare, by_hand):
    three(by_hand)
    bare.delete(SECRET, "net-outputs")
    by_hand.poll_inputs()
    assert (by_hand.running(), [by_hand.stack(name).holds("Ready") for name in ALL]) == ([], [True] * 3)


def test_a_quota_on_config_maps_stalls_only_those_who_want_one(bare, by_hand):
    quota = bare.create(QUOTA, "none", spec={"hard": {"configmaps": "0"}})
    bare.until(lambda: bare.get(QUOTA, quota["metadata"]["name"]).get("status", {}).get("used"))
    three(by_hand)
    assert by_hand.stack("net").condition(OUTPUTS_PUBLISHED).reason == "Refused"


def test_a_stack_that_never_had_its_input_goes_with_no_pod(bare, by_hand):
    bare.stack(secretsRef={"a": output("net", "id")}, destroyOnFinalize=True)
    by_hand.wake("app")
    bare.delete(STACK)
    by_hand.wake("app")
    assert (bare.get(STACK), bare.get(WORKSPACE)) == (None, None)
