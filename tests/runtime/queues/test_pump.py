"""The pump, between a real queue and a plain function."""

import threading
import time

import pytest

from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.hosts.loops import running
from ebbtide.hosts.pump import Pump
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube.errors import ApiError
from ebbtide.runtime import events, hints
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.queues import open_queue
from tests.support.waiting import stays, until

WAKE, SETTINGS = Wake("stack", "team", "app"), AllSettings(max_attempts=2, workers=2)


@pytest.fixture
def queue(sqlite_url):
    queue = open_queue(sqlite_url)
    queue.put(WAKE.event())
    return queue


def deliver(queue, sink):
    Pump(queue, sink, SETTINGS).deliver(*queue.receive(1, 600))


def failing(error):
    def sink(event):
        raise error

    return sink


def test_a_marker_is_acknowledged_only_after_the_sink_has_returned(queue):
    calls = []
    deliver(queue, lambda event: calls.append((hints.read(event), queue.depth())))
    assert (calls, queue.depth(), queue.depth(dead=True)) == ([(WAKE, 1)], 0, 0)


@pytest.mark.parametrize(
    ("error", "pause"),
    [(EbbtideError("down"), 0.5), (KeyError("bug"), 0.5), (ApiError(429, "busy", retry_after=90), 90)],
)
def test_a_failure_is_retried_after_a_pause_no_shorter_than_the_server_asked_for(queue, error, pause):
    start = time.time()
    deliver(queue, failing(error))
    (entry,) = queue.entries()
    assert entry.error == str(error)
    assert entry.visible_at >= start + pause


def test_bad_input_becomes_a_dead_letter_at_once(queue):
    deliver(queue, failing(BadInput("no such name")))
    assert [(entry.attempts, entry.error) for entry in queue.entries(dead=True)] == [(1, "no such name")]


def test_a_marker_that_keeps_failing_becomes_a_dead_letter_after_the_last_attempt(queue):
    with running(Pump(queue, failing(EbbtideError("down")), SETTINGS).run):
        (dead,) = until(lambda: list(queue.entries(dead=True)))
    assert (dead.attempts, dead.error, queue.depth()) == (2, "down", 0)


def test_a_marker_that_killed_every_invocation_is_not_delivered_again(queue):
    calls = []
    for _ in range(SETTINGS.max_attempts):
        queue.receive(1, 0)
    deliver(queue, calls.append)
    assert (calls, queue.depth(), queue.depth(dead=True)) == ([], 0, 1)


def test_background_markers_leave_the_spare_workers_to_others_and_all_are_delivered(queue):
    for name in "abcd":
        queue.put(events.extended(Wake("stack", "team", name).event(), cause="background"))
    calls, release = [], threading.Event()

    def sink(event):
        calls.append(hints.read(event).name)
        release.wait()

    with running(Pump(queue, sink, SETTINGS).run):
        try:
            until(lambda: len(calls) == 2)
            stays(lambda: sum(entry.attempts for entry in queue.entries()) == 2, seconds=0.3)
            for name in "xyz":
                queue.put(Wake("stack", "team", name).event())
            until(lambda: calls[2:] == ["x", "y"] or calls[2:] == ["y", "x"])
            stays(lambda: sum(entry.attempts for entry in queue.entries()) == 4, seconds=0.3)
        finally:
            release.set()
        until(lambda: queue.depth() == 0)
    assert sorted(calls) == ["a", "app", "b", "c", "d", "x", "y", "z"]
