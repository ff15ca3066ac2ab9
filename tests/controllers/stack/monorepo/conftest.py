import pytest

from tests.controllers.stack.monorepo.by_hand import ByHand


@pytest.fixture
def by_hand(bare):
    return ByHand(bare)
