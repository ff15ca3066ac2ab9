"""Queues as earlier releases left them: a marker that is due, a timer, one to be retried and a dead letter."""

import psycopg
import pytest

from ebbtide.runtime.hints import Wake
from ebbtide.runtime.queues import open_queue
from tests.formats.sample import hint_in, samples

HOUR = 3600


@pytest.fixture(params=[*samples("sqlite"), *samples("postgres"), *samples("sqs")], ids=str)
def sample(request):
    return request.param


@pytest.fixture
def queue(sample, request, tmp_path):
    if dump := sample.text("postgres.dump"):
        with psycopg.connect(url := request.getfixturevalue("postgres_url")) as connection:
            connection.execute(dump)
        return open_queue(url)
    if sample.text("sqs.jsonl"):
        url, client = request.getfixturevalue("sqs_url"), request.getfixturevalue("aws").client("sqs")
        for suffix in ("", "-dead"):
            for message in sample.documents(f"sqs{suffix}.jsonl"):
                client.send_message(QueueUrl=url + suffix, **message)
        return open_queue(url)
    return sample.sqlite_queue(tmp_path)


def take(queue):
    """The attempts of each marker that is due."""
    entries = queue.receive(10, 60)
    for entry in entries:
        queue.ack(entry)
    return {hint_in(entry): entry.attempts for entry in entries}


def marker(name):
    return Wake("stack", "team", name)


@pytest.mark.parametrize(
    ("later", "due"),
    [(0, {"due": 1}), (HOUR / 2, {"due": 1, "retried": 2}), (HOUR, {"due": 1, "retried": 2, "timer": 1})],
)
def test_markers_keep_their_times_and_attempts(queue, sample, monkeypatch, later, due):
    sample.turn_back_clock(monkeypatch, later)
    assert take(queue) == {marker(name): attempts for name, attempts in due.items()}
    assert queue.depth() == 3 - len(due)


def test_a_dead_letter_is_redriven_and_new_markers_join_the_old(queue, sample, monkeypatch):
    sample.turn_back_clock(monkeypatch)
    [dead] = queue.entries(dead=True)
    assert (hint_in(dead), dead.attempts, dead.error) == (marker("dead"), 1, "the API server said no")
    assert queue.redrive() == 1
    queue.put(marker("new").event())
    assert take(queue) == {marker(name): 1 for name in ("due", "dead", "new")}
