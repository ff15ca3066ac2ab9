"""Quantities, durations, times, URLs, refs and the other small languages."""

import math
import subprocess
from datetime import UTC, datetime
from fractions import Fraction
from urllib.parse import urlsplit

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from kubernetes.utils import parse_quantity as clients_quantity

from ebbtide.common.quantities import (
    MAX_BYTES,
    bytes_quantity,
    format_bytes,
    format_requests,
    parse_quantity,
    parse_requests,
)
from ebbtide.common.times import LONGEST, format_duration, format_time, parse_duration, parse_time
from ebbtide.git import urls
from ebbtide.resources.scratch.schema import parse_share
from ebbtide.resources.update.records import Usage
from ebbtide.resources.update.view import UpdateView
from ebbtide.runtime.queues import sqs_address
from tests.fuzz.mutation import accepted, edited

SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
URLS = ["https://git.example:8443/a/r.git", "ssh://git@[::1]:22/~me/r", "git@git.example:org/r.git", "git://h/r"]
QUEUES = ["https://sqs.eu-west-1.amazonaws.com/123456789012/work", "http://127.0.0.1:9/1/work", "sqs://work"]


@given(edited(["100m", "1.5Gi", "12e3", "-.5k", "7"]))
def test_a_quantity_is_refused_or_is_what_the_kubernetes_client_reads(text):
    if (amount := accepted(parse_quantity, text)) is not None and abs(amount) < MAX_BYTES:
        assert math.isclose(amount, Fraction(clients_quantity(text.strip())), rel_tol=1e-15, abs_tol=1e-9)


@given(st.integers(0, 2**20), st.sampled_from([1, 1000, 1024, 10**9, 2**40]))
def test_bytes_are_written_exactly_and_shown_within_a_hundredth(count, unit):
    assert parse_quantity(bytes_quantity(count := count * unit)) == count
    assert parse_quantity(format_bytes(count).removesuffix("B")) == pytest.approx(count, rel=0.01)


@given(edited(["15%", "7.5 %", "99.9%"]), st.integers(0, 2**50))
def test_a_percentage_is_refused_or_lies_within_the_capacity(text, capacity):
    if (share := accepted(parse_share, text, capacity)) is not None and "%" in text:
        assert share == pytest.approx(capacity * float(text.strip()[:-1]) / 100, rel=1e-6, abs=1)
        assert share <= capacity


@given(st.lists(st.tuples(st.decimals(0, 500, places=2), st.sampled_from(list(SECONDS))), min_size=1, max_size=9))
def test_a_duration_is_the_sum_of_its_parts(parts):
    text = "".join(f"{number}{unit}" for number, unit in parts)
    assert parse_duration(text) == pytest.approx(sum(float(number) * SECONDS[unit] for number, unit in parts))


@given(edited(["1h30m", "0", "1.5d", "250ms", "2w 3d"]))
def test_a_duration_is_refused_or_can_be_shown_and_added_to_a_time(text):
    if (seconds := accepted(parse_duration, text)) is not None:
        assert 0 <= seconds <= LONGEST
        assert parse_duration(format_duration(seconds)) == pytest.approx(seconds, rel=0.05, abs=0.5)


@given(st.datetimes(datetime(1970, 1, 1), datetime(2300, 1, 1), timezones=st.just(UTC)))  # noqa: DTZ001
def test_a_time_comes_back_to_the_second(moment):
    seconds = moment.replace(microsecond=0).timestamp()
    assert parse_time(format_time(seconds)) == seconds


@given(edited(URLS))
@example("https://h:\u0661/r")
@example("https://[:::1]/r")
def test_a_repository_url_is_refused_or_names_the_host_that_the_standard_parser_sees(text):
    if url := accepted(urls.parse_url, text):
        assert not any(part.startswith("-") for part in (url.host, url.path, url.user or ""))
        assert len(urls.branch_key(text, "main")) == 32
        if "://" in text:
            theirs = urlsplit(text.strip())
            assert (theirs.hostname, theirs.port, theirs.username) == (url.host.lower(), url.port, url.user)


@given(edited(["main", "refs/tags/v1.2", "a/b.lock.c"], [*"./@{}~^:?*[\\ -\x7f\né", "..", ".lock"]))
def test_a_ref_is_accepted_just_if_git_accepts_it(ref):
    git = subprocess.run(["git", "check-ref-format", f"refs/heads/{ref}"], check=False)
    assert bool(accepted(urls.check_ref, ref)) == (git.returncode == 0 and not ref.startswith("-"))


@given(edited(QUEUES))
def test_a_queue_url_is_refused_or_is_in_the_clear_only_on_loopback(text):
    if address := accepted(sqs_address.parse, text):
        assert text.endswith(f"/{address.name}")
        host = urlsplit(text).hostname
        assert not text.startswith("http:") or host in ("localhost", "::1") or host.startswith("127.")


@given(edited(["cpu=2,memory=4Gi", "Memory: 1G"]))
def test_requests_are_refused_or_are_written_back_the_same(text):
    if requests := accepted(parse_requests, text):
        assert requests.keys() <= {"cpu", "memory"}
        assert parse_requests(format_requests(requests)) == requests


@given(st.builds(Usage, st.integers(0, 10**17), st.integers(0, 10**8)))
def test_the_usage_of_a_run_comes_back_from_its_condition(usage):
    said = vars(usage.condition()) | {"status": "True"}
    assert UpdateView({"status": {"conditions": [said]}}).usage == usage
