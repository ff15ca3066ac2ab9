"""Deleting a Stack that has destroyOnFinalize."""

import pytest

from ebbtide.kube.objects import dig
from ebbtide.resources.kinds import STACK, WORKSPACE
from tests.support.world import PROBE


@pytest.mark.parametrize(("policy", "propagation"), [("Delete", "Background"), ("Retain", "Foreground")])
def test_the_resources_are_destroyed_and_nothing_is_left(live, policy, propagation):
    live.stack(destroyOnFinalize=True, workspaceReclaimPolicy=policy)
    live.ended()
    live.delete(STACK, propagation=propagation)
    live.gone(STACK)
    assert live.runs() == ["one", "destroyed"]
    live.until(lambda: not live.secrets() and not live.all(WORKSPACE) and not live.pod())
    assert "Destroy complete" in live.cli("logs", "app").stdout


def test_a_failed_destroy_keeps_the_stack_shows_and_is_retried(live):
    live.switch("fail-destroy", True)
    live.stack(destroyOnFinalize=True)
    live.ended()
    live.delete(STACK)
    live.until(lambda: dig(live.get(STACK), "status", "lastUpdate", "failures"))
    last = live.get(STACK)["status"]["lastUpdate"]
    assert (last["type"], last["state"]) == ("destroy", "failed")
    live.switch("fail-destroy", False)
    live.gone(STACK)
    assert live.runs() == ["one", "destroyed"]


def test_turning_the_destroy_off_lets_a_stack_go_and_keeps_its_state(live):
    live.switch("fail-destroy", True)
    live.stack(destroyOnFinalize=True, retryMaxBackoffDurationSeconds=None)
    live.ended()
    live.delete(STACK)
    assert "destroyOnFinalize to false" in live.condition("Reconciling", "RetryingAfterFailure").message
    live.patch(STACK, spec={"destroyOnFinalize": False})
    live.gone(STACK)
    live.until(lambda: [secret["metadata"]["name"][:7] for secret in live.secrets()] == ["tfstate"] * 2)


def test_the_destroy_uses_the_commit_that_made_the_resources(live):
    live.stack(destroyOnFinalize=True, workspaceReclaimPolicy="Delete", commit=None, branch="main")
    live.ended()
    live.repository.commit({"main.tf": None})
    live.delete(STACK)
    live.gone(STACK)
    assert live.runs() == ["one", "destroyed"]


def test_a_local_source_is_the_only_source_of_the_destroy(live):
    (project := live.folder / "project").mkdir()
    (project / "main.tf").write_text(PROBE)
    template = {"spec": {"local": {"dir": str(project)}}}
    live.stack(projectRepo=None, commit=None, workspaceTemplate=template, destroyOnFinalize=True)
    live.ended()
    live.delete(STACK)
    live.gone(STACK)
    assert live.runs() == ["one", "destroyed"]
    assert [path.name for path in project.iterdir()] == ["main.tf"]
