"""The markers of the scene `sqlite`, as messages in SQS."""

import json
import os
from unittest.mock import patch

from ebbtide.runtime.queues import open_queue, sqs
from tests.formats.scenes.sqlite import fill
from tests.support.aws import moto


def play(stage):
    aws = stage.keep(moto())
    url, client = aws.new_queue("markers"), aws.client("sqs")
    stage.keep(patch.dict(os.environ, aws.env, clear=True))
    with patch.object(sqs, "LONGEST_DELAY", 1):  # A message cannot be seen while it is delayed.
        fill(open_queue(url))
    for name, where in (("sqs.jsonl", url), ("sqs-dead.jsonl", f"{url}-dead")):
        sent = []
        while found := client.receive_message(QueueUrl=where, WaitTimeSeconds=2, MessageAttributeNames=["All"]).get(
            "Messages"
        ):
            sent.append({"MessageBody": found[0]["Body"], "MessageAttributes": found[0].get("MessageAttributes", {})})
        stage.save(name, map(json.dumps, sent))
