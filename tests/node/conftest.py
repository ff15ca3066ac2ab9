"""Tests with real pods. They share one node: `uv run -m tests.support.node pytest tests/node -n 4`."""

import fcntl

import pytest

from tests.support.node import Node, sandbox
from tests.support.node.world import new_world


def pytest_configure(config):
    config.addinivalue_line("markers", "whole_node: no other test uses the node meanwhile")


@pytest.fixture(scope="session")
def node():
    if not Node.is_here():
        pytest.skip(sandbox.obstacle() or "real pods need a node: uv run -m tests.support.node pytest tests/node")
    return Node()


@pytest.fixture(autouse=True)
def _turn(node, request):
    with (node.folder / "queue").open("w") as queue, (node.folder / "turn").open("w") as turn:
        fcntl.flock(queue, fcntl.LOCK_EX)  # Or sharers could keep the one who wants it all waiting for ever.
        fcntl.flock(turn, fcntl.LOCK_EX if request.node.get_closest_marker("whole_node") else fcntl.LOCK_SH)
        fcntl.flock(queue, fcntl.LOCK_UN)
        yield


@pytest.fixture
def real(node, tmp_path):
    with new_world(node, tmp_path) as world:
        yield world
