"""A host that is behind with its events resyncs less often, but never stops."""

import pytest

from ebbtide.hosts.resync_timer import resync_tick


@pytest.mark.parametrize(("behind", "expected"), [(False, 10), (True, 2)])
def test_ten_ticks(behind, expected):
    sent = []
    tick = resync_tick(sent.append, lambda: behind)
    for _ in range(10):
        tick()
    assert len(sent) == expected
