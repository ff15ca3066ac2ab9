"""`examples/monorepo` with real OpenTofu, from its first apply to its teardown."""

from pathlib import Path

import pytest
import yaml

from ebbtide.controllers.stack.inputs import changes
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.view import StackView
from tests.dashboard import scene
from tests.support.waiting import until

EXAMPLE = Path(__file__).parents[4] / "examples/monorepo"


@pytest.mark.timeout(600)
@pytest.mark.long
def test_each_change_runs_what_it_must_once_and_in_order(live):
    environments = ["dev", "prod"]
    files = {f"monorepo/{path.relative_to(EXAMPLE)}": path.read_text() for path in EXAMPLE.rglob("*.tf*")}
    manifests = [each for name in environments for each in yaml.safe_load_all((EXAMPLE / f"{name}.yaml").read_text())]
    begun = {}

    def runs_until(is_done):
        """For each environment, the Stacks that began a run, in order."""
        known = set(begun)

        def look():
            stacks = list(map(StackView, live.all(STACK)))
            for stack in (stack for stack in stacks if stack.current_update):
                begun.setdefault(stack.current_update.name, stack.name.split("-"))
            return is_done(stacks)

        until(look, live.describe, 240)
        new = [name for update, name in begun.items() if update not in known]
        return [[stack for stack, its in new if its == environment] for environment in environments]

    def runs_for(commit):
        def is_at_rest(stack):
            if not stack.holds("Ready") or stack.last_update.last_successful_commit != commit:
                return False
            inputs = {each: View(live.get(*each), each.kind) for each in changes.sources(stack)}
            return changes.is_up_to_date(stack, inputs) and not stack.inputs.changed

        return runs_until(lambda stacks: all(map(is_at_rest, stacks)))

    def edited(*edits):
        files.update({f"monorepo/{name}": files[f"monorepo/{name}"].replace(old, new) for name, old, new in edits})
        return live.repository.commit(files)

    def everywhere(*stacks):
        return [list(stacks)] * len(environments)

    first = edited()
    for each in reversed(manifests):
        annotations = each["metadata"].get("annotations", {}) | {names.POLL_EVERY: "2s"}
        spec = each["spec"] | {"projectRepo": live.repository.url}
        live.create(STACK, each["metadata"]["name"], each["metadata"] | {"annotations": annotations}, spec=spec)
    assert runs_for(first) == everywhere("network", "database", "app")
    assert live.cli("outputs", "app-dev", "url").stdout == "https://dev.app.internal\n"
    password, log = live.cli("outputs", "database-dev", "password").stdout.strip(), live.cli("logs", "app-dev").stdout
    assert (password in log, "10.0.0.0/16" in log) == (False, True)
    with scene.hosting(live.site.account, live.folder, watch_namespace=live.namespace) as page:
        assert "app-dev Ready database-dev, network-dev" in page.shows("order", "app-dev")

    assert runs_for(edited(("modules/postgres/main.tf", "input = {", "input = { port = 5432,"))) == everywhere(
        "database"
    )
    moved = runs_for(edited(("environments/dev.tfvars", "10.0.", "10.9.")))
    assert moved == [["network", "database", "app"], []]
    assert live.cli("outputs", "network-dev", "subnets").stdout == '["10.9.0.0/24"]\n'

    for each in manifests:
        live.delete(STACK, each["metadata"]["name"])
    assert runs_until(lambda stacks: not stacks) == everywhere("app", "database", "network")
