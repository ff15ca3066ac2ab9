"""A host that is behind with its events sweeps less often, but never stops."""

import pytest

from ebbtide.hosts.resync_timer import sweeps


@pytest.mark.parametrize(("behind", "expected"), [(False, 10), (True, 2)])
def test_ten_ticks(behind, expected):
    sent = []
    tick = sweeps(sent.append, lambda: behind)
    for _ in range(10):
        tick()
    assert len(sent) == expected
