"""The fixture for tests that have a `sample` as a parameter."""

import pytest

from tests.formats.upgrade import Upgrade


@pytest.fixture
def upgrade(bare_site, sample, new_repository, tmp_path, monkeypatch):
    sample.turn_back_clock(monkeypatch)
    yield (world := Upgrade(bare_site, sample, new_repository, tmp_path))
    world.clear()
