"""Durations, timestamps and quantities."""

from fractions import Fraction

import pytest

from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import parse_quantity
from ebbtide.common.times import format_duration, format_time, parse_duration, parse_time


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0", 0), ("90s", 90), ("1h30m", 5400), ("1.5h", 5400), ("250ms", 0.25), ("7d", 604800), (" 1w 1s ", 604801)],
)
def test_durations_are_read_as_in_go_with_days_and_weeks(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "30", "-5m", "1M", "5 minutes", "1h30", "1e3s", "infs", "36501d", "1s" * 5000])
def test_an_ambiguous_or_endless_duration_is_refused_briefly(text):
    with pytest.raises(BadInput, match=r"^.{1,120}$"):
        parse_duration(text)


@pytest.mark.parametrize(("seconds", "text"), [(0, "0s"), (59.6, "1m"), (3725, "1h2m"), (3605, "1h"), (90000, "1d1h")])
def test_a_duration_is_shown_in_its_two_largest_units(seconds, text):
    assert format_duration(seconds) == text


def test_timestamps_are_whole_seconds_in_utc():
    assert format_time(86400.9) == "1970-01-02T00:00:00Z"
    assert parse_time("1970-01-02T00:00:00Z") == parse_time("1970-01-02T01:00:00+01:00") == 86400


@pytest.mark.parametrize(
    ("value", "amount"),
    [
        *[("100m", Fraction(1, 10)), (0.1, Fraction(1, 10)), (".5", 0.5), (2, 2), ("5n", Fraction(5, 10**9))],
        *[("1k", 1000), ("1M", 10**6), ("64Mi", 2**26), ("1.5Gi", 3 * 2**29), ("1E", 10**18), ("1E3", 1000)],
    ],
)
def test_quantities_are_exact(value, amount):
    assert parse_quantity(value) == amount


@pytest.mark.parametrize("value", ["", "1K", "1mi", "1MB", "1 Mi", "Mi", "1e3Mi", "1e999999999", "1/2", True, None])
def test_what_kubernetes_would_not_take_as_a_quantity_is_refused(value):
    with pytest.raises(BadInput, match="not a quantity"):
        parse_quantity(value)
