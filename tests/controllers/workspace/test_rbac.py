"""What an agent may touch."""

import pytest

from ebbtide.kube.kinds import ROLE
from ebbtide.resources import names
from ebbtide.resources.update import records
from ebbtide.resources.update.records import PartsRequest
from tests.controllers.workspace.builders import (
    ASSIGNED,
    first_plan,
    plan_for,
)
from tests.support.builders import DELETING, body_of, condition, update, workspace


def test_an_agent_gets_rights_only_by_name_and_to_secrets_only_during_a_run():
    (idle,) = (w.body["rules"] for w in first_plan(workspace()).writes if w.ref.kind == ROLE)
    assert [(rule["resources"], rule["resourceNames"]) for rule in idle] == [(["workspaces"], ["app"])]
    stored = workspace({"git": {"url": "git://h/r", "auth": {"token": {"name": "git", "key": "k"}}}})
    rules = body_of(plan_for(stored, update()), "apply Role")["rules"]
    assert all(rule["resourceNames"] and not {"create", "*"} & set(rule["verbs"]) for rule in rules)
    secrets = {name: r["verbs"] for r in rules if r["resources"] == ["secrets"] for name in r["resourceNames"]}
    state = names.state_secret("app", "dev")
    assert secrets.keys() == {"git", "app-1-log", "app-1-stack-outputs", state, f"{state}.history", "app-state-record"}
    assert secrets["git"] == ["get"]


@pytest.mark.parametrize("metadata", [{}, DELETING])
def test_the_parts_that_a_run_asks_for_are_made_before_it_gets_the_right_to_them(metadata):
    run = update("running")
    asked = records.parts_condition([PartsRequest("a" * 10, 2)])
    run["status"]["conditions"].append(condition(asked.type, message=asked.message))
    plan = plan_for(workspace(**ASSIGNED, **metadata), run)
    parts = names.state_parts(names.state_secret("app", "dev"), "a" * 10, 2)
    assert [(write.verb, write.ref.name) for write in plan.writes[:2]] == [("create", part) for part in parts]
    assert any(rule["resourceNames"][-2:] == parts for rule in body_of(plan, "apply Role")["rules"])
