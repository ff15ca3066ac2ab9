"""Each module has a cluster of its own, since the manifests change a cluster as a whole."""

import pytest

from ebbtide.dev.node import LocalNode
from ebbtide.hosts.loops import running
from tests.support.world import new_site, new_world


@pytest.fixture(scope="module")
def site(programs, tmp_path_factory):
    with new_site(tmp_path_factory.mktemp("deploy"), programs) as site:
        yield site


@pytest.fixture
def world(site, new_repository, tmp_path):
    with new_world(site, new_repository, tmp_path) as world:
        yield world


@pytest.fixture
def node(world):
    with running(LocalNode(world.kube, world.folder / "pods", disposable=True).run):
        yield
