"""A Stack's own page."""

import re
import time

import pytest

from ebbtide.dashboard.stack import log, timeline
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import encode_data
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update import runs
from tests.dashboard import scene

REPLACED = """
variable "word" {}
variable "token" {}
resource "terraform_data" "it" {
  input            = var.token
  triggers_replace = var.word
}
"""


@pytest.mark.long
def test_a_real_run_shows_with_its_timeline_log_and_saving(live):
    live.stack(workspaceReclaimPolicy="Delete", config={"word": "from-the-engine"})
    with scene.hosting(live.site.account, live.folder, watch_namespace=live.namespace) as page:
        live.condition("WorkspaceReclaimed", "Reclaimed")
        page.shows("saved", "100m CPU 64Mi 1 idle pod fewer")
        page.shows("log", "from-the-engine", query := f"stack={live.namespace}/app")
        assert re.search("Workspace reclaimed.*up succeeded in.*Stack created", page.shows("timeline", " in ", query))


def test_a_log_is_only_that_of_the_stacks_own_run(bare, host):
    scene.stack(bare, "app", run="app-2")
    scene.run(bare, "app", "app-1", b"earlier", runs.FAILED, "No quota.", time.time() - 7200)
    scene.run(bare, "app", "app-2", b"x" * log.MOST_BYTES + b"\n\x1b[1mbold\x1b[0m \xff\x00end")
    scene.run(bare, "other", "other-1", b"not ours")
    bare.create(UPDATE, "audit", spec={"workspaceName": "app", "stackName": "dev", "type": "up"})
    bare.create(SECRET, "audit-log", data=encode_data({"log": b"no log of a run"}))
    page, query = host(), f"stack={bare.namespace}/app"
    assert "The first 19B are left out" in page.shows("log", "bold \ufffdend", query)
    page.shows("timeline", "up failed in 12s 2h ago No quota.", query)
    for run, words in {
        "app-1": "earlier",
        "other-1": "no run of this",
        "audit": "has no log",
        "x": "no Update",
    }.items():
        page.shows("log", words, f"{query}&run={run}")


def test_a_last_run_stays_in_the_timeline_once_its_update_has_expired():
    at = "2026-01-01T00:00:00Z"
    status = {
        "lastUpdate": {"name": "app-1", "type": "up", "state": "failed", "lastResyncTime": at},
        "conditions": [
            {"type": "WorkspaceReclaimed", "status": "True", "reason": "Reclaimed", "lastTransitionTime": at}
        ],
    }
    milestones = timeline.Milestones.of(StackView({"metadata": {"creationTimestamp": at}, "status": status}))
    update = timeline.Entry(milestones.created.at, "up", "Failed", run="app-1")
    for updates, run in (([update], "app-1"), ([], "")):
        shown = [(each.title, each.state, each.run) for each in timeline.merged(milestones, updates)]
        assert shown == [("Workspace reclaimed", "", ""), ("up", "Failed", run), ("Stack created", "", "")]


@pytest.mark.long
def test_a_held_plan_shows_with_its_secrets_masked_and_then_who_approved_it(live):
    source = {"commit": live.repository.commit({"main.tf": REPLACED}), "config": {"folder": None, "word": "one"}}
    token = {"token": live.secret("token", token="hunter2")}
    live.stack(annotations={names.APPROVAL: "destructive"}, secretsRef=token, **source)
    live.ended()
    live.secret("token", token="hunter3")
    live.patch(STACK, spec={"config": {"word": "<b>two</b>"}})
    with scene.hosting(live.site.account, live.folder, watch_namespace=live.namespace) as page:
        page.shows("stacks", "AwaitingApproval")
        shown = page.shows("plan", "terraform_data.it replace", query := f"stack={live.namespace}/app")
        assert 'triggers_replace = "one" → "<b>two</b>" forces replacement' in shown
        assert "input = (sensitive) → (sensitive)" in shown
        assert "hunter" not in page.get(f"/?{query}").data.decode()
        live.cli(*re.search(r"ebbtide (approve \S+ \S+)", shown)[1].split())
        page.shows("timeline", "Approved by admin.", query)
        assert page.text("plan", query) == ""
