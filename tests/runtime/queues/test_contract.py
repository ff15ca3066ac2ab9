"""What every queue promises. To cover another kind, add it to the `url` fixture."""

import json
import random
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from ebbtide.runtime import events
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.queues import open_queue
from tests.support.waiting import until

LONG = 600
#: SQS may honour a lapsed receipt, and cannot list what is pending.
except_sqs = pytest.mark.parametrize("url", ["sqlite", "postgres"], indirect=True)
WORKER = """
import sys
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.queues import open_queue, sqs

sqs.POLL_SECONDS = 0
print("ready", flush=True)
sys.stdin.read()
queue, names = open_queue(sys.argv[1]), sys.argv[2:]
while names or queue.depth():
    for name in names[:5]:
        queue.put(Wake("stack", "team", name).event())
    del names[:5]
    for entry in queue.receive(3, 600):
        print(entry.body)
        queue.ack(entry)
"""


@pytest.fixture(params=["sqlite", "postgres", "sqs"])
def url(request):
    """The URL of an empty queue, from the fixture named after its kind."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def queue(url):
    return open_queue(url)


def put(queue, *names, delay=0):
    for name in names:
        queue.put(Wake("stack", "team", name).event(), delay)


def take(queue, visibility=LONG):
    (entry,) = until(lambda: queue.receive(1, visibility))
    return entry


def name_in(body):
    return json.loads(body)["data"]["name"]


def test_a_marker_is_hidden_while_held_and_gone_once_acknowledged(queue):
    put(queue, "a")
    entry = take(queue)
    assert (name_in(entry.body), entry.attempts) == ("a", 1)
    assert (queue.receive(10, LONG), queue.depth()) == ([], 1)
    queue.ack(entry)
    queue.ack(entry)
    assert (queue.depth(), queue.depth(dead=True)) == (0, 0)


def test_no_more_markers_are_taken_than_asked_for(queue):
    put(queue, "a", "b", "c")
    assert 1 <= len(until(lambda: queue.receive(2, LONG))) <= 2


def test_a_delayed_marker_never_comes_early(queue):
    start = time.time()
    put(queue, "later", delay=LONG)
    put(queue, "soon", delay=1)
    assert name_in(take(queue).body) == "soon"
    assert time.time() >= start + 1
    assert (queue.receive(10, LONG), queue.depth()) == ([], 2)


def test_a_marker_whose_holder_died_comes_back_after_the_visibility_timeout(queue):
    put(queue, "a")
    start, first, second = time.time(), take(queue, visibility=1), take(queue)
    assert time.time() >= start + 1
    assert (second.body, second.attempts) == (first.body, 2)


def test_a_late_retry_with_a_lapsed_receipt_loses_nothing(queue):
    put(queue, "a")
    lapsed, _ = take(queue, visibility=0), take(queue, visibility=0)
    queue.retry(lapsed, 0, "late")
    assert name_in(take(queue).body) == "a"


@except_sqs
def test_a_lapsed_receipt_has_no_power_over_the_new_holder(queue):
    put(queue, "a")
    lapsed, current = take(queue, visibility=0), take(queue)
    queue.retry(lapsed, 0, "late")
    queue.dead_letter(lapsed, "late")
    queue.ack(lapsed)
    assert (queue.receive(10, LONG), queue.depth(), queue.depth(dead=True)) == ([], 1, 0)
    queue.ack(current)
    assert queue.depth() == 0


def test_a_marker_stored_while_its_equal_is_held_outlives_that_ones_acknowledgement(queue):
    put(queue, "a")
    held = take(queue)
    put(queue, "a")
    queue.ack(held)
    assert name_in(take(queue).body) == "a"


def test_a_retry_counts_attempts_and_keeps_its_delay(queue):
    put(queue, "a")
    queue.retry(take(queue), 0, "first")
    second = take(queue, visibility=0)
    queue.retry(second, LONG, "second")
    assert (second.attempts, queue.receive(10, LONG), queue.depth()) == (2, [], 1)


def test_a_dead_letter_keeps_its_error_and_stays_until_it_is_redriven(queue):
    put(queue, "a")
    queue.dead_letter(take(queue, visibility=0), "it broke")
    assert [(name_in(entry.body), entry.error) for entry in queue.entries(dead=True)] == [("a", "it broke")]
    assert (queue.receive(10, LONG), queue.depth(), queue.depth(dead=True)) == ([], 0, 1)
    assert queue.redrive() == 1
    assert (take(queue).attempts, queue.depth(dead=True)) == (1, 0)


def test_an_event_can_be_stored_straight_as_a_dead_letter_and_redriven(queue):
    queue.put_dead(Wake("stack", "team", "a").event(), "the broker gave up")
    for _ in range(2):  # Listing changes nothing.
        listed = [(name_in(entry.body), entry.attempts, entry.error) for entry in queue.entries(dead=True)]
        assert listed == [("a", 1, "the broker gave up")]
    assert (queue.depth(), queue.redrive(), name_in(take(queue).body)) == (0, 1, "a")


def test_long_and_unprintable_text_does_not_stop_a_dead_letter(queue):
    odd = "\0" + random.Random(0).randbytes(2000).hex()
    queue.put_dead(events.new("odd", {}, subject=odd, id_=odd), "one\ntwo\0\ud800" + "x" * 5000)
    (entry,) = queue.entries(dead=True)
    assert (json.loads(entry.body)["subject"], entry.error) == (odd, "one two " + "x" * 991)


@pytest.mark.parametrize(("dead", "removed", "left"), [(False, 2, (0, 1)), (True, 1, (2, 0))])
def test_a_purge_removes_the_pending_or_the_dead_but_not_both(queue, dead, removed, left):
    put(queue, "a", "b", "c")
    queue.dead_letter(take(queue), "it broke")
    assert queue.purge(dead=dead) == removed
    assert (queue.depth(), queue.depth(dead=True)) == left


@except_sqs
def test_listing_takes_nothing(queue):
    put(queue, "a")
    assert [name_in(entry.body) for entry in queue.entries()] == ["a"]
    assert take(queue).attempts == 1


def test_a_marker_from_a_newer_release_is_kept_whole(queue):
    document = {"specversion": "1.0", "id": "1", "source": "/ebbtide", "type": "dev.ebbtide.future.v9", "extra": "x"}
    document |= {"time": "2030-01-01T00:00:00Z", "data": {"nested": [1, None, "größe"]}}
    queue.put(events.from_document(document))
    queue.dead_letter(take(queue), "unknown type")
    queue.redrive()
    assert json.loads(take(queue).body) == document


def test_processes_that_share_a_queue_lose_no_marker_and_hold_none_twice(url):
    each = 8 if url.startswith("http") else 60  # moto slows down as a queue deepens.
    shares = [[f"{worker}-{number}" for number in range(each)] for worker in "abc"]
    with ExitStack() as stack:
        workers = []
        for share in shares:
            command = [sys.executable, "-c", WORKER, url, *share]
            workers.append(
                stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            )
            stack.callback(workers[-1].kill)
        assert [worker.stdout.readline() for worker in workers] == [b"ready\n"] * 3
        for worker in workers:  # They open the queue, and work on it, all at once.
            worker.stdin.close()
        taken = [name_in(line) for worker in workers for line in worker.stdout]
        assert [worker.wait() for worker in workers] == [0] * 3
    assert sorted(taken) == sorted(name for share in shares for name in share)
