"""A standard SQS queue.

Whatever must wait, be it a retry or a long timer, is sent as a new message, because SQS counts every receive of a
message towards its redrive policy. The new message is always sent before the old one is deleted.
"""

import json
import math
import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ebbtide.common import aws, logs
from ebbtide.common.documents import parse_json
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.kube.objects import Obj, dig
from ebbtide.runtime import events
from ebbtide.runtime.events import CloudEvent
from ebbtide.runtime.queues import sqs_address
from ebbtide.runtime.queues.base import Entry, lane_of, one_line

#: A longer poll would be cheaper still, but a pump cannot stop in the middle of one.
POLL_SECONDS = 5
LONGEST_DELAY = 900
DUE, ATTEMPTS, ERROR = "ebbtide-due", "ebbtide-attempts", "ebbtide-error"
_BATCH = 10
_LONGEST_VISIBILITY = 12 * 3600
_HOLD_DEAD_SECONDS = 300
_VISIBLE = "ApproximateNumberOfMessages"
#: Empty polls in a row, before dead letters that were counted are taken for gone.
_PATIENCE = 20
_MOVED_BY_SQS = "SQS moved this marker here: it was received too often without being settled"


class SqsQueue:
    lists_pending = False

    def __init__(self, url: str) -> None:
        self._address = sqs_address.parse(url)

    def check(self) -> None:
        self._attributes(self._url, ["QueueArn"])

    def put(self, marker: CloudEvent, delay: float = 0) -> None:
        self._schedule(events.to_json(marker), time.time() + delay)

    def put_dead(self, marker: CloudEvent, error: str) -> None:
        self._send_dead(events.to_json(marker), 1, error)

    def receive(self, limit: int, visibility: float, *, background: bool = True) -> list[Entry]:
        due = []
        for message in self._receive(self._url, limit, visibility, POLL_SECONDS):
            entry = _entry(message)
            if self._sent_on(entry):
                self.ack(entry)
            else:
                due.append(entry)
        return due

    def take_record(self, record: Obj) -> Entry | None:
        """The marker in one record of a Lambda event, or None if it was early and has been sent on.

        Either way, Lambda deletes the message unless the record is reported as failed.
        """
        attributes = record.get("messageAttributes") or {}
        entry = _entry(
            {
                "Body": record["body"],
                "ReceiptHandle": record["receiptHandle"],
                "Attributes": record.get("attributes"),
                "MessageAttributes": {name: {"StringValue": a.get("stringValue")} for name, a in attributes.items()},
            }
        )
        return None if self._sent_on(entry) else entry

    def ack(self, entry: Entry) -> None:
        self._delete(self._url, entry.receipt)

    def retry(self, entry: Entry, delay: float, error: str) -> None:
        self._schedule(entry.body, time.time() + delay, entry.attempts)
        self.ack(entry)

    def dead_letter(self, entry: Entry, error: str) -> None:
        self._send_dead(entry.body, entry.attempts, error)
        self.ack(entry)

    def entries(self, *, dead: bool = False) -> Iterator[Entry]:
        if not dead:
            raise self._failure("SQS cannot show pending markers without delivering them")
        messages = self._hold_dead()
        for start in range(0, len(messages), _BATCH):
            batch = [
                {"Id": str(number), "ReceiptHandle": message["ReceiptHandle"], "VisibilityTimeout": 0}
                for number, message in enumerate(messages[start : start + _BATCH])
            ]
            answer = self._call("change_message_visibility_batch", QueueUrl=self._dead_url, Entries=batch)
            if failed := answer.get("Failed"):  # The call as a whole succeeds all the same.
                logs.lasting_failure("some dead letters stay hidden for five minutes", self._failure(failed[0]["Code"]))
        return iter(sorted(map(_dead_entry, messages), key=lambda entry: entry.visible_at))

    def depth(self, *, dead: bool = False) -> int:
        names = [f"ApproximateNumberOfMessages{state}" for state in ("", "NotVisible", "Delayed")]
        counts = self._attributes(self._dead_url if dead else self._url, names)
        return sum(int(counts[name]) for name in names)

    def redrive(self) -> int:
        messages = self._hold_dead()
        for message in messages:
            self._send(self._url, message["Body"], {})
            self._delete(self._dead_url, message["ReceiptHandle"])
        return len(messages)

    def purge(self, *, dead: bool = False) -> int:
        count = self.depth(dead=dead)
        self._call("purge_queue", QueueUrl=self._dead_url if dead else self._url)
        return count

    @cached_property
    def _client(self) -> Any:
        where = {"region_name": self._address.region, "endpoint_url": self._address.endpoint}
        return aws.client("sqs", read_timeout=POLL_SECONDS + 3, **where)

    @cached_property
    def _url(self) -> str:
        return self._address.url or str(self._call("get_queue_url", QueueName=self._address.name)["QueueUrl"])

    @cached_property
    def _dead_url(self) -> str:
        if not (policy := self._attributes(self._url, ["RedrivePolicy"]).get("RedrivePolicy")):
            raise self._failure("it has no dead-letter queue; give it a redrive policy")
        *_, account, name = json.loads(policy)["deadLetterTargetArn"].split(":")
        return f"{self._url.rsplit('/', 2)[0]}/{account}/{name}"

    def _sent_on(self, entry: Entry) -> bool:
        if early := entry.visible_at > time.time():
            self._schedule(entry.body, entry.visible_at, entry.attempts - 1)
        return early

    def _schedule(self, body: str, due: float, attempts: int = 0) -> None:
        delay = math.ceil(min(max(due - time.time(), 0), LONGEST_DELAY))
        # What is due at once carries no time, so that a receiver whose clock is behind does not hold it back.
        self._send(self._url, body, {DUE: due if delay else None, ATTEMPTS: attempts}, delay)

    def _send_dead(self, body: str, attempts: int, error: str) -> None:
        self._send(self._dead_url, body, {ATTEMPTS: attempts, ERROR: one_line(error) or "no reason was given"})

    def _hold_dead(self) -> list[Obj]:
        """Takes them all before any is put back, so that this ends even if a pump dead-letters each one again."""
        held: dict[str, Obj] = {}
        counted = int(self._attributes(self._dead_url, [_VISIBLE])[_VISIBLE])
        # A poll may come back empty from a queue that is not, and the count may be out of date.
        empty_polls = 0
        while empty_polls < (_PATIENCE if len(held) < counted else 2):
            before = len(held)
            held |= {m["MessageId"]: m for m in self._receive(self._dead_url, _BATCH, _HOLD_DEAD_SECONDS, wait=1)}
            empty_polls = empty_polls + 1 if len(held) == before else 0
        return list(held.values())

    def _send(self, url: str, body: str, attributes: Obj, delay: int = 0) -> None:
        typed = {name: {"DataType": "String", "StringValue": str(value)} for name, value in attributes.items() if value}
        message = {"MessageBody": body, "MessageAttributes": typed, "MessageGroupId": _tenant(body)}
        self._call("send_message", QueueUrl=url, DelaySeconds=delay, **message)

    def _receive(self, url: str, limit: int, visibility: float, wait: int) -> list[Obj]:
        answer = self._call(
            "receive_message",
            QueueUrl=url,
            MaxNumberOfMessages=min(limit, _BATCH),
            VisibilityTimeout=min(math.ceil(visibility), _LONGEST_VISIBILITY),
            WaitTimeSeconds=wait,
            MessageAttributeNames=["All"],
            MessageSystemAttributeNames=["ApproximateReceiveCount", "SentTimestamp"],
        )
        return list(answer.get("Messages", []))

    def _delete(self, url: str, receipt: str) -> None:
        self._call("delete_message", QueueUrl=url, ReceiptHandle=receipt)

    def _attributes(self, url: str, names: list[str]) -> Obj:
        return dict(self._call("get_queue_attributes", QueueUrl=url, AttributeNames=names).get("Attributes", {}))

    def _call(self, operation: str, **arguments: object) -> Any:
        try:
            return getattr(self._client, operation)(**arguments)
        except Exception as error:  # botocore's errors have no common base.
            raise self._failure(error) from None

    def _failure(self, reason: object) -> EbbtideError:
        return EbbtideError(f"the SQS queue {self._address.name} failed: {one_line(reason)}")


def _tenant(body: str) -> str:
    """SQS has no priorities, but it holds back a tenant that crowds out others. All background work is one tenant."""
    try:
        background, namespace = lane_of(events.from_document(parse_json(body.encode())))
    except BadInput:
        return "unknown:"
    return "background:" if background else f"namespace:{namespace}"


def _entry(message: Obj) -> Entry:
    receives = _number(dig(message, "Attributes", "ApproximateReceiveCount")) or 1
    attempts = int(_number(_ours(message, ATTEMPTS)) + receives)
    return Entry(message["Body"], attempts, _number(_ours(message, DUE)), receipt=message["ReceiptHandle"])


def _dead_entry(message: Obj) -> Entry:
    """The receive count is left out, since listing raises it."""
    sent_at = _number(dig(message, "Attributes", "SentTimestamp")) / 1000
    attempts = int(_number(_ours(message, ATTEMPTS)))
    return Entry(message["Body"], attempts, sent_at, _ours(message, ERROR) or _MOVED_BY_SQS)


def _ours(message: Obj, name: str) -> str:
    return dig(message, "MessageAttributes", name, "StringValue") or ""


def _number(text: str | None) -> float:
    """Anyone may have sent the message, so what is missing or makes no sense counts as 0."""
    try:
        number = float(text or 0)
    except ValueError:
        return 0
    return number if 0 < number < math.inf else 0
