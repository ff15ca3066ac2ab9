"""Fixtures. `live` has a local node, and each controller under its own account. `bare` has only the cluster."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, settings

from ebbtide.common import aws
from ebbtide.dev import tools
from ebbtide.dev.node import LocalNode
from ebbtide.hosts.loops import running
from tests.support import git
from tests.support.commands import serving, started
from tests.support.proxy import Proxy
from tests.support.world import new_site, new_world, programs_of

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--crds", type=Path, help="A folder with the Pulumi operator's CRDs, to run under in place of ours."
    )
    parser.addoption("--kubernetes", metavar="RELEASE", help="Another release of the control plane, such as 1.30.")
    ours = Path(__file__).parent / "controllers/stack/operator"
    parser.addoption("--manifests", type=Path, default=ours, help="A folder of manifests for the Pulumi operator.")


def pytest_collection_modifyitems(items):
    """Once a worker has a live site, that takes a tenth of a core even at rest. So its tests come last."""
    items.sort(key=lambda item: "live_site" in item.fixturenames)


@pytest.fixture(scope="session")
def foreign_crds(pytestconfig):
    folder = pytestconfig.getoption("crds")
    return [yaml.safe_load(path.read_bytes()) for path in folder.glob("*.yaml")] if folder else []


@pytest.fixture(scope="session", autouse=True)
def _apart_from_the_user(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("EBBTIDE_", "KUBERNETES_", "K_SINK", "PORT"))]:
            patch.delenv(name)
        patch.setenv("KUBECONFIG", str(folder / "no-kubeconfig"))
        patch.setenv("XDG_STATE_HOME", str(folder))
        yield


@pytest.fixture(autouse=True)
def _own_aws_session():
    """It would keep the credentials of an earlier test."""
    aws.session.cache_clear()


@pytest.fixture(scope="session")
def programs(pytestconfig):
    usual, release = tools.fetch(), pytestconfig.getoption("kubernetes")
    return programs_of(release) if release else usual


@pytest.fixture(scope="session")
def new_repository(tmp_path_factory):
    with git.daemon(tmp_path_factory.mktemp("git")) as make:
        yield make


@pytest.fixture(scope="session")
def live_site(programs, foreign_crds, tmp_path_factory):
    with new_site(tmp_path_factory.mktemp("live"), programs, foreign_crds) as site:
        node = LocalNode(site.admin, site.cluster.folder / "pods", disposable=True)
        with running(node.run), ExitStack() as parts:
            for name in ("stack", "workspace", "cleanup"):
                (folder := site.cluster.folder / name).mkdir()
                only, account = f"--concerns={name}", site.account_of(f"ebbtide-{name}")
                site.servers.append(
                    server := parts.enter_context(serving(account, folder, only, "--no-watch", "--sweep-interval=2"))
                )
                forwarder = f"--kubeconfig={site.account_of('ebbtide-forwarder')}"
                parts.enter_context(started(folder, "forward", only, forwarder, f"--sink={server.url}"))
            yield site


@pytest.fixture(scope="session")
def bare_site(programs, foreign_crds, tmp_path_factory):
    with new_site(tmp_path_factory.mktemp("bare"), programs, foreign_crds) as site:
        yield site


@pytest.fixture
def live(live_site, new_repository, tmp_path):
    with new_world(live_site, new_repository, tmp_path) as world:
        yield world


@pytest.fixture
def bare(bare_site, new_repository, tmp_path):
    with new_world(bare_site, new_repository, tmp_path) as world:
        yield world


@pytest.fixture
def proxy(bare):
    with Proxy(bare.site.cluster, bare.folder / "proxy-kubeconfig", bare.site.token) as proxy:
        yield proxy


@pytest.fixture
def keep(bare):
    """Enters a context until the end of the test."""
    with ExitStack() as stack:
        yield stack.enter_context
