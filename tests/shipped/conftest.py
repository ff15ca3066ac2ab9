"""Each file has a node of its own, on which each test goes on from the one before."""

import pytest

from ebbtide.kube.kinds import NAMESPACE
from tests.shipped.user import RESTRICTED, User
from tests.support.node import Node
from tests.support.node.world import PodWorld


@pytest.fixture(scope="session")
def node():
    return Node()


@pytest.fixture(scope="session")
def user(node, tmp_path_factory):
    return User(node, tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def team(node, tmp_path_factory):
    world = PodWorld(node, "team", node.new_repository("team"), tmp_path_factory.mktemp("team"))
    world.patch(NAMESPACE, "team", metadata={"labels": RESTRICTED})
    return world
