"""When a node is under pressure."""

import pytest

from ebbtide.controllers.scratch.nodes.pressure import pressures
from tests.controllers.scratch.builders import MI, pod, policy, usage


@pytest.mark.parametrize(
    ("used", "available", "held", "expected"),
    [
        (800, 200, [], {}),
        (801, 200, [], {"allocatable": 51}),
        (800, 199, [], {"nodeDisk": 51}),
        (751, 249, [], {}),
        (751, 249, ["allocatable"], {"allocatable": 1}),
        (751, 249, ["nodeDisk"], {"nodeDisk": 1}),
        (750, 250, ["allocatable", "nodeDisk"], {}),
    ],
)
def test_a_signal_trips_past_its_threshold_and_holds_until_the_minimum_reclaim(used, available, held, expected):
    found = usage((pod("a"), used), under=policy(threshold="200Mi", minimumReclaim="50Mi"), available=available)
    assert {each.signal: each.to_reclaim / MI for each in pressures(found, held)} == expected
