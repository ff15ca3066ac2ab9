"""The token bucket and backoff, on a clock that the test moves."""

import pytest

from ebbtide.common.ratelimit import RateLimit, backoff


def test_a_burst_goes_at_once_and_a_long_rest_earns_no_more_than_one():
    clock = [0]
    limit = RateLimit(qps=2, burst=3, clock=lambda: clock[0])
    assert [limit.reserve() for _ in range(5)] == [0, 0, 0, 0.5, 1]
    clock[0] = 1000
    assert [limit.reserve() for _ in range(5)] == [0, 0, 0, 0.5, 1]


def test_a_rate_of_0_lifts_the_limit():
    limit = RateLimit(qps=0, burst=1, clock=lambda: 0)
    assert {limit.reserve() for _ in range(100)} == {0}


@pytest.mark.parametrize(("failures", "most"), [(1, 1), (2, 2), (5, 16), (10, 300), (10**6, 300)])
def test_backoff_doubles_up_to_a_ceiling_with_jitter(failures, most):
    delays = [backoff(failures, first=1, longest=300) for _ in range(50)]
    assert most / 2 <= min(delays) < max(delays) <= most
