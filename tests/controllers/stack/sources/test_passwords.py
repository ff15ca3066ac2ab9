"""A password in a Stack's URLs shows nowhere but in the Stack's spec and in a Secret."""

import json

import pytest

from ebbtide.kube.kinds import EVENT, POD, SECRET, STATEFUL_SET
from ebbtide.kube.objects import secret_data
from ebbtide.pods import environment
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE
from ebbtide.runtime import hints
from tests.support.commands import ebbtide

PASSWORD = "hunter2"


def replayed(world):
    changed = {"apiVersion": STACK.api_version, "kind": STACK.name, "namespace": world.namespace, "name": "app"}
    event = {"specversion": "1.0", "id": "1", "source": "tests", "type": hints.CHANGED, "data": changed}
    (file := world.folder / "event.json").write_text(json.dumps(event))
    return ebbtide("replay", file, "--dry-run", "-o", "json", f"--kubeconfig={world.site.cluster.kubeconfig}").stdout


def all_that_shows(world, server):
    stack = world.get(STACK)
    objects = [stack["metadata"], stack["status"], *map(world.all, (WORKSPACE, UPDATE, STATEFUL_SET, POD, EVENT))]
    pages = [server.get(path) for path in ("/", f"/?stack={world.namespace}/app")]
    assert all(page.status == 200 for page in pages)
    commands = [world.cli("explain", "app", "-o", "json"), world.cli("forecast")]
    return "\n".join(
        [json.dumps(objects), server.log.read_text(), *(page.data.decode() for page in pages)]
        + [done.stdout + done.stderr for done in commands]
    )


def test_a_backend_with_a_password_reaches_the_engine_and_shows_nowhere(bare, serve):
    bare.stack(backend=(url := f"postgres://me:{PASSWORD}@127.0.0.1/state"))
    planned = replayed(bare)
    assert "apply" in planned
    server = serve("--log-level=debug")
    bare.ended("failed")  # The project is one for OpenTofu.
    assert PASSWORD not in planned + all_that_shows(bare, server)
    env = environment.resolve(bare.kube, bare.namespace, bare.pod()["spec"]["containers"][0], {})
    assert env.values["PULUMI_BACKEND_URL"] == url
    assert url in env.secrets
    assert list(secret_data(bare.get(SECRET, names.inline_secrets("app"))).values()) == [url.encode()]


@pytest.mark.parametrize(
    "spec",
    [
        {"projectRepo": f"oauth2:{PASSWORD}@127.0.0.1/repo.git"},
        {"workspaceTemplate": {"spec": {"git": {"url": f"https://me:{PASSWORD}@127.0.0.1/repo.git"}}}},
    ],
)
@pytest.mark.long
def test_a_repository_with_a_password_is_refused_and_shows_nowhere(bare, serve, spec):
    bare.stack(**spec)
    planned, server = replayed(bare), serve("--log-level=debug")
    assert PASSWORD not in planned
    assert "gitAuth" in bare.condition("Stalled", "SpecInvalid").message
    assert PASSWORD not in all_that_shows(bare, server)
