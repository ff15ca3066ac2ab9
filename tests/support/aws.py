"""moto's server on loopback, standing in for AWS."""

import json
import os
import re
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import boto3
from botocore.config import Config

from ebbtide.dev import processes
from tests.support.waiting import until

REGION, KEY = "us-east-1", "testing"


class Moto:
    def __init__(self, url):
        self.url = url
        #: With these, an AWS client finds this server and nothing of the user's.
        self.env = {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": KEY,
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_ENDPOINT_URL": url,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
        self._session = boto3.Session(KEY, KEY, region_name=REGION)
        for setting in ("config_file", "credentials_file"):
            self._session._session.set_config_variable(setting, os.devnull)

    def client(self, service):
        return self._session.client(service, endpoint_url=self.url, config=Config(defaults_mode="legacy"))

    def new_queue(self, name, visibility=30, max_receives=20):
        """The URL of a new standard queue. That of its dead-letter queue is the same with `-dead` added."""
        sqs, account = self.client("sqs"), "123456789012"
        sqs.create_queue(QueueName=f"{name}-dead")
        policy = {"deadLetterTargetArn": f"arn:aws:sqs:{REGION}:{account}:{name}-dead", "maxReceiveCount": max_receives}
        attributes = {"VisibilityTimeout": str(visibility), "RedrivePolicy": json.dumps(policy)}
        sqs.create_queue(QueueName=name, Attributes=attributes)
        return f"{self.url}/{account}/{name}"


@contextmanager
def moto():
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "moto.log"
        command = [sys.executable, "-m", "moto.server", "--host=127.0.0.1", "--port=0"]
        with processes.start(command, log, {"AWS_EC2_METADATA_DISABLED": "true", "HOME": folder}) as server:
            try:
                yield Moto(until(lambda: re.search(r"http://127\.0\.0\.1:[1-9]\d+", log.read_text()), log.read_text)[0])
            finally:
                server.kill()
