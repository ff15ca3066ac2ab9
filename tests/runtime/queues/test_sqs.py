"""What only the SQS queue does, against moto."""

import json
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from ebbtide.common import aws
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.runtime import events
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.queues import open_queue, sqs, sqs_address
from tests.support.commands import ebbtide
from tests.support.waiting import until

MARKER = Wake("stack", "team", "app").event()
BODY = events.to_json(MARKER)


@pytest.fixture
def queue(sqs_url):
    return open_queue(sqs_url)


@pytest.fixture
def clock(monkeypatch):
    """The queue's time, which stands still. SQS's delays are switched off, so every timer comes early."""
    clock = SimpleNamespace(now=time.time(), time=lambda: clock.now, delays=[])
    new_client = aws.client

    def skip_delay(params, **_):
        clock.delays.append(params.pop("DelaySeconds"))

    def watched_client(service, **options):
        client = new_client(service, **options)
        client.meta.events.register("provide-client-params.sqs.SendMessage", skip_delay)
        return client

    monkeypatch.setattr(sqs, "time", clock)
    monkeypatch.setattr(aws, "client", watched_client)
    return clock


def record(receipt="unused", receives=1, **attributes):
    """As Lambda hands a message over."""
    ours = {f"ebbtide-{name}": {"stringValue": str(value), "dataType": "String"} for name, value in attributes.items()}
    system = {"ApproximateReceiveCount": str(receives)}
    return {"body": BODY, "receiptHandle": receipt, "attributes": system, "messageAttributes": ours}


def test_a_long_timer_waits_in_steps_that_use_up_no_attempts_and_no_receives(queue, clock):
    queue.put(MARKER, 4000.25)
    for _ in range(4):  # The redrive policy allows 3 receives.
        clock.now += 900
        assert (queue.receive(10, 600), queue.depth()) == ([], 1)
    clock.now += 401
    assert [(entry.body, entry.attempts) for entry in queue.receive(10, 600)] == [(BODY, 1)]
    assert clock.delays == [900, 900, 900, 900, 401]


def test_a_long_retry_keeps_its_count_of_attempts(queue, clock):
    queue.put(MARKER)
    queue.retry(*queue.receive(1, 600), 1000, "later")
    assert queue.receive(1, 600) == []
    clock.now += 1000
    assert [entry.attempts for entry in queue.receive(1, 600)] == [2]


def test_a_message_that_is_not_ours_is_due_now_and_stays_as_it_was_written(aws, sqs_url, queue):
    aws.client("sqs").send_message(QueueUrl=sqs_url, MessageBody="not  JSON")
    queue.dead_letter(*queue.receive(1, 600), "")
    assert [entry.body for entry in queue.entries(dead=True)] == ["not  JSON"]


def test_a_marker_that_sqs_itself_gave_up_on_is_a_dead_letter_like_any_other(queue):
    queue.put(MARKER)
    until(lambda: not queue.receive(1, 0) and queue.depth(dead=True))
    assert ["SQS moved" in entry.error for entry in queue.entries(dead=True)] == [True]
    assert (queue.redrive(), [entry.attempts for entry in queue.receive(1, 600)]) == (1, [1])


def test_more_dead_letters_than_one_batch_are_listed_and_redriven(queue):
    for _ in range(11):
        queue.put_dead(MARKER, "it broke")
    assert (len(list(queue.entries(dead=True))), queue.redrive()) == (11, 11)
    assert (queue.depth(), queue.depth(dead=True)) == (11, 0)


def test_a_dead_letter_that_listing_could_not_put_back_is_shown_with_a_warning(queue, caplog):
    def spoil(params, **_):
        params["Entries"][0]["ReceiptHandle"] = "lapsed"

    aws.session().register("provide-client-params.sqs.ChangeMessageVisibilityBatch", spoil)
    queue.put_dead(MARKER, "it broke")
    assert [entry.error for entry in queue.entries(dead=True)] == ["it broke"]
    assert "stay hidden" in caplog.text


@pytest.mark.parametrize("due", [1, "soon", "nan", "inf"])
def test_a_lambda_record_whose_time_is_past_or_makes_no_sense_is_due(queue, due):
    entry = queue.take_record(record(receives=2, attempts=3, due=due))
    assert (entry.body, entry.attempts, queue.depth()) == (BODY, 5, 0)


def test_an_early_lambda_record_is_sent_on_and_left_for_lambda_to_delete(queue):
    queue.put(MARKER)
    (held,) = queue.receive(1, 600)
    assert queue.take_record(record(held.receipt, due=time.time() + 5000)) is None
    assert (queue.depth(), queue.receive(10, 600)) == (2, [])


def test_lambda_can_still_delete_a_record_that_was_dead_lettered(aws, sqs_url, queue):
    queue.put(MARKER)
    (held,) = queue.receive(1, 600)
    queue.dead_letter(queue.take_record(record(held.receipt)), "it broke")
    aws.client("sqs").delete_message(QueueUrl=sqs_url, ReceiptHandle=held.receipt)
    assert (queue.depth(), queue.depth(dead=True)) == (0, 1)


def test_without_a_dead_letter_queue_dead_lettering_fails_and_keeps_the_marker(aws):
    aws.client("sqs").create_queue(QueueName="alone")
    queue = open_queue(f"{aws.url}/123456789012/alone")
    queue.put(MARKER)
    with pytest.raises(EbbtideError, match="no dead-letter queue; give it a redrive policy"):
        queue.dead_letter(*queue.receive(1, 600), "it broke")
    assert queue.depth() == 1


def test_the_list_command_counts_pending_markers_without_receiving_them(sqs_url, queue):
    queue.put(MARKER)
    queue.put_dead(MARKER, "it broke")
    found = json.loads(ebbtide("queue", "list", f"--queue={sqs_url}", "-o", "json").stdout)
    assert (found["pending"], found["unlisted"], [dead["error"] for dead in found["dead"]]) == ([], 1, ["it broke"])
    assert [entry.attempts for entry in queue.receive(1, 600)] == [1]


def test_a_queue_can_be_given_by_name_and_a_missing_one_is_named(aws):
    queue = open_queue("sqs://named")
    with pytest.raises(EbbtideError, match=r"^the SQS queue named failed: .*does not exist.*\Z"):
        queue.put(MARKER)
    url = aws.new_queue("named")
    queue.put(MARKER)
    assert open_queue(url).depth() == 1


def test_a_queue_that_cannot_be_reached_gives_one_line(aws):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        queue = open_queue(f"http://127.0.0.1:{deaf.getsockname()[1]}/1/away")
        with pytest.raises(EbbtideError, match=r"^the SQS queue away failed: Could not connect.*\Z"):
            queue.depth()


def test_opening_a_queue_imports_no_client_library(aws):
    code = "import sys; from ebbtide.runtime.queues import open_queue; open_queue('sqs://a'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"botocore", "psycopg", "sqlite3"} & set(modules) == set()


@pytest.mark.parametrize(
    ("origin", "region", "own_endpoint"),
    [
        ("https://sqs.eu-west-1.amazonaws.com", "eu-west-1", False),
        ("https://sqs.us-gov-west-1.amazonaws.com", "us-gov-west-1", False),
        ("https://sqs.cn-north-1.amazonaws.com.cn", "cn-north-1", True),
        ("https://vpce-0a-b1.sqs.eu-west-1.vpce.amazonaws.com", "eu-west-1", True),
        ("https://my-queue-1.example", None, True),
        ("http://[::1]:9324", None, True),
    ],
)
def test_the_region_is_read_from_a_url_that_has_one(origin, region, own_endpoint):
    address = sqs_address.parse(f"{origin}/123456789012/markers")
    assert (address.name, address.region, address.endpoint) == ("markers", region, origin if own_endpoint else None)


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("sqs://markers.fifo", "standard queue"),
        ("sqs://", "sqs://NAME"),
        ("http://127.0.0.1.example/1/markers", "loopback"),
        ("https://me:hush@127.0.0.1/1/markers", "sqs://NAME"),
    ],
)
def test_a_url_that_is_no_usable_queue_is_refused(url, reason):
    with pytest.raises(BadInput, match=reason):
        sqs_address.parse(url)


def test_each_namespace_is_a_tenant_of_the_fair_queue_and_all_background_work_is_one(queue):
    for namespace in ("one", "two"):
        for cause in ("change", "background"):
            queue.put(events.extended(Wake("stack", namespace, "app").event(), cause=cause))
    queue.retry(*queue.receive(1, 600), 0, "it failed")
    asked = {"QueueUrl": queue._url, "MaxNumberOfMessages": 10, "MessageSystemAttributeNames": ["MessageGroupId"]}
    tenants = [each["Attributes"]["MessageGroupId"] for each in queue._call("receive_message", **asked)["Messages"]]
    assert sorted(tenants) == ["background:", "background:", "namespace:one", "namespace:two"]


def test_polls_that_come_back_empty_hide_no_dead_letter(queue):
    empty = [True, True, True, False, True, True]

    def ask_elsewhere(params, **_):
        if empty and empty.pop(0):
            params["QueueUrl"] = params["QueueUrl"].removesuffix(queue._dead_url.rpartition("/")[2]) + main
        params["WaitTimeSeconds"] = 0

    main = queue._address.name
    aws.session().register("provide-client-params.sqs.ReceiveMessage", ask_elsewhere)
    for _ in range(11):
        queue.put_dead(MARKER, "it broke")
    assert queue.redrive() == 11
