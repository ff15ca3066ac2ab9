"""A commit runs only the Stacks that it touches."""

import pytest

from ebbtide.git.credentials import Credentials
from ebbtide.git.remote import Remote
from ebbtide.git.tree import Tree
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK_PLAN, WORKSPACE
from ebbtide.resources.stack.update_names import is_plan
from ebbtide.resources.update import runs
from ebbtide.resources.update.records import Files


def follow(by_hand, name, **more):
    by_hand.world.stack(name, commit=None, branch="main", repoDir=name, workspaceReclaimPolicy="Delete", **more)


def end(by_hand, name, reason=runs.SUCCEEDED, globs=()):
    """As an agent that reports its own folder."""
    commit = by_hand.stack(name).current_update.commit
    root, trees = Remote(by_hand.world.repository.url, Credentials(), 30).fetch_trees(commit)
    files = Files(commit, [name], [*globs], Tree(root, trees.__getitem__).digest([name], globs))
    return by_hand.end(name, reason, also=[files.condition()])


@pytest.mark.parametrize("count", [4, pytest.param(200, marks=[pytest.mark.long, pytest.mark.timeout(900)])])
def test_a_commit_to_one_folder_makes_one_pod_and_costs_one_fetch(bare, by_hand, monkeypatch, count):
    stacks = [f"s{number}" for number in range(count)]
    bare.commit = bare.repository.commit({f"{name}/main.tf": "" for name in stacks})
    for name in stacks:
        follow(by_hand, name)
        by_hand.wake(name)
        end(by_hand, name)
    fetches, real = [], Remote.fetch_trees
    monkeypatch.setattr(Remote, "fetch_trees", lambda self, commit: fetches.append(commit) or real(self, commit))
    commit = bare.repository.commit({"s1/main.tf": "# new"})
    by_hand.poll_branch("s0")
    assert (by_hand.running(), len(bare.all(WORKSPACE)), fetches) == (["s1"], 1, [commit])
    assert {by_hand.stack(name).last_update.last_successful_commit for name in stacks if name != "s1"} == {commit}
    assert "nothing that it used has changed" in by_hand.says("s0")


def test_globs_count_and_a_stack_that_reported_nothing_runs_and_a_failed_one_does_not(bare, by_hand):
    bare.commit = bare.repository.commit({"app/main.tf": ""})
    follow(by_hand, "app", annotations={names.PATHS: "../shared/**/*.json"})
    follow(by_hand, "doubt")
    follow(by_hand, "failed")
    by_hand.wake("app", "doubt", "failed")
    end(by_hand, "app", globs=["shared/**/*.json"])
    end(by_hand, "failed", runs.SPEC_INVALID)
    for changed, running in (("shared/a.md", ["doubt"]), ("shared/a/b.json", ["app", "doubt"])):
        by_hand.end("doubt")
        bare.repository.commit({changed: ""})
        by_hand.poll_branch()
        assert by_hand.running() == running


def test_a_commit_keeps_its_order_through_a_stack_that_it_does_not_touch(bare, by_hand):
    bare.commit = bare.repository.commit({f"{name}/main.tf": "" for name in ("net", "db", "app")})
    for name, above in (("net", None), ("db", "net"), ("app", "db")):
        follow(by_hand, name, prerequisites=above and [{"name": above}])
        by_hand.wake(name)
        end(by_hand, name)
    bare.repository.commit({"net/main.tf": "2", "app/main.tf": "2"})
    by_hand.poll_branch()
    bare.repository.commit({"README.md": "during the run"})
    by_hand.poll_branch()
    assert (by_hand.running(), end(by_hand, "net"), end(by_hand, "app")) == (["net"], ["app"], [])


def test_a_held_plan_outlasts_only_a_commit_that_does_not_touch_it(bare, by_hand):
    bare.commit = bare.repository.commit({"app/main.tf": ""})
    follow(by_hand, "app", annotations={names.APPROVAL: "always"})
    by_hand.wake("app")
    plan = bare.create(STACK_PLAN, by_hand.stack().current_update.name)
    bare.kube.set_status(STACK_PLAN.ref_to(plan), plan, {"plan": {"format": 1, "summary": ""}})
    end(by_hand, "app")
    bare.repository.commit({"other/main.tf": ""})
    by_hand.poll_branch()
    assert by_hand.stack().held_plan.update == plan["metadata"]["name"]
    bare.repository.commit({"app/main.tf": "2"})
    bare.patch(STACK_PLAN, plan["metadata"]["name"], spec={"decision": "Approve", "by": "admin"})
    by_hand.wake("app")  # With no poll, the approval itself has the branch looked up.
    assert (by_hand.stack().saved_plan, is_plan(by_hand.stack().current_update.name)) == (None, True)
