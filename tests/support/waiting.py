"""Waiting for something that happens in another process."""

import time

TIMEOUT = 90


def until(probe, describe=lambda: "", seconds=TIMEOUT):
    """The first true value of `probe`. The limit only ends a test that has failed, and is no claim about speed."""
    give_up_at = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < give_up_at, f"still false after {seconds} s: {probe.__code__}\n{describe()}"
        time.sleep(0.1)
    return value


def stays(probe, seconds=2):
    stop_at = time.monotonic() + seconds
    while time.monotonic() < stop_at:
        assert probe(), f"stopped being true: {probe.__code__}"
        time.sleep(0.1)
