"""Lambda's side of a function: the Runtime API before the real runtime client, and the poller of an SQS queue."""

import json
import os
import re
import subprocess
import sys
import threading
import time
import uuid
import zipfile
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec
from pathlib import Path

from ebbtide.dev import processes

ROOT = Path(__file__).parents[2]
TICK = {"version": "0", "source": "aws.events", "detail-type": "Scheduled Event", "resources": [], "detail": {}}
_RUNTIME_CLIENT = ("awslambdaric", "runtime_client", "simplejson", "snapshot_restore_py")
_INIT_SECONDS = 60


class Bundle:
    """The zip, built and unpacked. Python sees only it and the runtime client, and so not the checkout."""

    def __init__(self, folder):
        self.task, self.runtime = folder / "task", folder / "runtime"
        subprocess.run([sys.executable, ROOT / "scripts/build_lambda.py", folder], check=True)
        with zipfile.ZipFile(folder / "lambda.zip") as archive:
            archive.extractall(self.task)
        self.runtime.mkdir()
        for spec in map(find_spec, _RUNTIME_CLIENT):
            source = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
            (self.runtime / source.name).symlink_to(source)
        # -B, as Lambda's disk is read-only.
        self.python = [sys.executable, "-S", "-P", "-B"]
        self.env = {"PYTHONPATH": f"{self.task}{os.pathsep}{self.runtime}", "HOME": str(folder)}


@dataclass
class Invocation:
    event: dict
    #: "response", "error" or "timeout".
    outcome: str
    answer: object
    #: Both include the start of the process, if it was cold.
    seconds: float
    cpu_seconds: float


class Function:
    """One execution environment: it takes one event at a time, and starts cold after a failure to answer."""

    def __init__(self, bundle, handler, env, log, timeout=60):
        self.log, self.timeout, self.invocations = log, timeout, []
        self._argv, self._env = [*bundle.python, "-m", "awslambdaric", handler], bundle.env | env
        self._turn, self._api, self._process = threading.Lock(), None, None

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self._stop()

    def invoke(self, event):
        with self._turn:
            began, used = time.perf_counter(), self._cpu_seconds() if self._process else 0
            if not self._process:
                self._api = _RuntimeApi()
                address = {"AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{self._api.server_port}"}
                self._process = processes.start(self._argv, self.log, self._env | address)
            outcome, answer = self._api.exchange(event, self.timeout)
            done = Invocation(event, outcome, answer, time.perf_counter() - began, self._cpu_seconds() - used)
            if outcome == "timeout" or not self._api.deadline:
                self._stop()
            self.invocations.append(done)
            return done

    def peak_megabytes(self):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self._process.pid}/status").read_text())[1]) / 1024

    def _cpu_seconds(self):
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def _stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._api.server_close()
            self._process = None


class _RuntimeApi(HTTPServer):
    """Serves only during an invocation. In between, the client's request for the next one waits to be accepted."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Call)

    def exchange(self, event, seconds):
        self.event, self.seconds, self.deadline, self.result = event, seconds, None, ("timeout", None)
        self.timeout = _INIT_SECONDS
        self.handle_request()
        if self.deadline:
            self.timeout = max(0, self.deadline - time.time())
            self.handle_request()
        return self.result


class _Call(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.deadline = time.time() + self.server.seconds
        headers = {
            "Aws-Request-Id": uuid.uuid4(),
            "Deadline-Ms": round(1000 * self.server.deadline),
            "Invoked-Function-Arn": "arn:aws:lambda:us-east-1:123456789012:function:ebbtide",
            "Trace-Id": "Root=1-00000000-000000000000000000000000;Sampled=0",
        }
        self._answer(200, self.server.event, headers)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.result = self.path.rpartition("/")[2], json.loads(body)
        self._answer(202, {}, {})

    def _answer(self, code, document, headers):
        body = json.dumps(document).encode()
        self.send_response(code)
        for name, value in headers.items():
            self.send_header(f"Lambda-Runtime-{name}", value)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *details):
        pass


def url_request(path, document):
    """What a function URL makes of a POST."""
    http = {"method": "POST", "path": path}
    return {"version": "2.0", "rawPath": path, "requestContext": {"http": http}, "body": json.dumps(document)}


def receive(sqs, url):
    """The next batch as an SQS event, or None."""
    wanted = {"MessageAttributeNames": ["All"], "MessageSystemAttributeNames": ["All"]}
    messages = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10, WaitTimeSeconds=1, **wanted).get("Messages")
    return {"Records": [_record(message) for message in messages]} if messages else None


def poll(function, sqs, url, stop):
    """Deletes only what an invocation answered for and did not list as failed."""
    while not stop.is_set():
        if (event := receive(sqs, url)) and (done := function.invoke(event)).outcome == "response":
            receipts = {record["messageId"]: record["receiptHandle"] for record in event["Records"]}
            failed = {item.get("itemIdentifier") for item in (done.answer or {}).get("batchItemFailures") or ()}
            # One id that Lambda does not know fails the whole batch.
            if failed < receipts.keys():
                entries = [{"Id": id_, "ReceiptHandle": receipts[id_]} for id_ in receipts.keys() - failed]
                sqs.delete_message_batch(QueueUrl=url, Entries=entries)


def _record(message):
    return {
        "messageId": message["MessageId"],
        "receiptHandle": message["ReceiptHandle"],
        "body": message["Body"],
        "attributes": message["Attributes"],
        "messageAttributes": {
            name: {"stringValue": value["StringValue"], "dataType": value["DataType"]}
            for name, value in message.get("MessageAttributes", {}).items()
        },
        "eventSource": "aws:sqs",
    }
