"""The Lambda handlers, called in this process with moto's SQS and the real API server."""

import base64
import json
import time
from types import SimpleNamespace

import pytest

from ebbtide.common import aws, logs
from ebbtide.common.errors import EbbtideError
from ebbtide.controllers.stack import CONTROLLER
from ebbtide.git.urls import branch_key
from ebbtide.hosts.aws import defaults, push
from ebbtide.hosts.aws.events import EventHandler
from ebbtide.resources.kinds import STACK, WORKSPACE
from ebbtide.runtime import events
from ebbtide.runtime.hints import Changed, Wake
from ebbtide.runtime.queues import open_queue
from tests.hosts.aws import template
from tests.support import pushes
from tests.support.aws import moto
from tests.support.proxy import Answer

TICK = {"source": "aws.events", "detail-type": "Scheduled Event"}


def with_time(seconds):
    return SimpleNamespace(get_remaining_time_in_millis=lambda: seconds * 1000)


@pytest.fixture(scope="module")
def cloud():
    with moto() as server:
        yield server


class Function:
    def __init__(self, cloud, world, kubeconfig):
        self.name, self.sqs, self.secrets = world.namespace, cloud.client("sqs"), cloud.client("secretsmanager")
        self.url, self.handler = cloud.new_queue(self.name, visibility=600), EventHandler(CONTROLLER)
        self.secrets.create_secret(Name=self.name, SecretString=kubeconfig.read_text())
        self._calls = set()

    def note_call(self, params, model, **_):
        queue = {self.url: "StackQueue", f"{self.url}-dead": "StackDeadLetters"}[params["QueueUrl"]]
        self._calls.add((f"sqs:{model.name}", f"{queue}.Arn"))

    def send(self, *names):
        for name in names:
            open_queue(self.url).put(Changed.of(STACK.ref(self.name, name)).event())

    def invoke(self, seconds=60):
        """Does Lambda's part, and returns the bodies of the records that were reported."""
        asked = {"MessageAttributeNames": ["All"], "MessageSystemAttributeNames": ["All"], "WaitTimeSeconds": 10}
        messages = self.sqs.receive_message(QueueUrl=self.url, MaxNumberOfMessages=10, **asked)["Messages"]
        records = [
            {
                "messageId": each["MessageId"],
                "receiptHandle": each["ReceiptHandle"],
                "body": each["Body"],
                "attributes": each["Attributes"],
                "messageAttributes": {
                    k: {"stringValue": v["StringValue"]} for k, v in each.get("MessageAttributes", {}).items()
                },
            }
            for each in messages
        ]
        self._calls.clear()
        answer = self.handler({"Records": records}, with_time(seconds))
        assert self._calls <= template.rights("StackRole")  # moto enforces none.
        failed = {failure["itemIdentifier"] for failure in answer["batchItemFailures"]}
        for record in records:
            if record["messageId"] not in failed:
                self.sqs.delete_message(QueueUrl=self.url, ReceiptHandle=record["receiptHandle"])
        return [json.loads(record["body"])["data"]["name"] for record in records if record["messageId"] in failed]


@pytest.fixture
def function(cloud, bare, proxy, monkeypatch):
    made = Function(cloud, bare, proxy.kubeconfig)
    for name, value in (cloud.env | {"EBBTIDE_QUEUE": made.url, "EBBTIDE_KUBECONFIG_SECRET": made.name}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(logs, "configure", lambda level: None)  # It would outlast the test.
    aws.session().register("provide-client-params.sqs", made.note_call)
    return made


def workspaces(world):
    return [workspace["metadata"]["name"] for workspace in world.all(WORKSPACE)]


def test_only_the_record_that_failed_is_reported_and_its_retry_runs_in_the_same_process(bare, proxy, function):
    function.send(*[bare.stack(name)["metadata"]["name"] for name in "abc"])
    proxy.once(lambda request: request.path.endswith("/stacks/b"), lambda _: Answer(500))
    assert (function.invoke(), workspaces(bare)) == (["b"], ["a", "c"])
    assert (function.invoke(), workspaces(bare)) == ([], ["a", "b", "c"])


def test_records_for_which_no_time_is_left_are_reported_and_come_back(bare, function):
    function.send(*[bare.stack(name)["metadata"]["name"] for name in "abc"])
    assert (function.invoke(seconds=3), workspaces(bare)) == (["b", "c"], ["a"])
    assert (function.invoke(seconds=3), workspaces(bare)) == ([], ["a", "b"])  # Sent on, so as to use up no attempt.
    assert (function.invoke(), workspaces(bare)) == ([], ["a", "b", "c"])


def test_a_malformed_record_and_one_from_a_newer_release_end_as_dead_letters(bare, function, monkeypatch):
    monkeypatch.setenv("EBBTIDE_MAX_ATTEMPTS", "1")
    newer = events.to_json(events.new("dev.ebbtide.wake.v9", {"name": "app", "more": [1]}))
    for body in ("not json", newer):
        function.sqs.send_message(QueueUrl=function.url, MessageBody=body)
    assert function.invoke() == []
    assert {entry.body for entry in open_queue(function.url).entries(dead=True)} == {"not json", newer}


def test_a_timer_that_comes_early_is_sent_on_and_does_not_run(bare, function):
    bare.stack()
    due = {"ebbtide-due": {"DataType": "String", "StringValue": str(time.time() + 7200)}}
    body = events.to_json(Wake("stack", bare.namespace, "app").event())
    function.sqs.send_message(QueueUrl=function.url, MessageBody=body, MessageAttributes=due)
    assert (function.invoke(), workspaces(bare), open_queue(function.url).depth()) == ([], [], 1)


def test_a_tick_finds_work_that_no_event_told_of(bare, function):
    bare.stack()
    function.handler(TICK, with_time(60))
    assert (function.invoke(), workspaces(bare)) == ([], ["app"])


def test_a_rotated_kubeconfig_is_read_after_a_401(bare, proxy, function):
    good = proxy.kubeconfig.read_text()
    function.secrets.put_secret_value(SecretId=function.name, SecretString=good.replace(bare.site.token, "expired"))
    bare.stack()
    function.send("app")
    assert function.invoke() == ["app"]
    function.secrets.put_secret_value(SecretId=function.name, SecretString=good)
    assert (function.invoke(), workspaces(bare)) == ([], ["app"])


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("EBBTIDE_QUEUE", "", "EBBTIDE_QUEUE must be"),
        ("EBBTIDE_KUBECONFIG_SECRET", "", "set either EBBTIDE_EKS_CLUSTER"),
        ("EBBTIDE_KUBECONFIG_SECRET", "absent", "cannot read the secret absent"),
        ("EBBTIDE_SWEEP_INTERVAL", "soon", "EBBTIDE_SWEEP_INTERVAL: 'soon' is not a duration"),
    ],
)
def test_a_bad_setting_fails_the_whole_invocation_with_one_line(function, monkeypatch, variable, value, cause):
    monkeypatch.setenv(variable, value)
    with pytest.raises(EbbtideError, match=cause):
        function.handler({"Records": []}, with_time(60))


def test_the_function_url_answers_an_admission_review_and_nothing_else():
    def call(body, path="/admit"):
        request = {"rawPath": path, "requestContext": {"http": {"method": "POST"}}, "isBase64Encoded": True}
        return defaults.handler(request | {"body": base64.b64encode(body.encode()).decode()}, None)

    pod = {"spec": {"containers": [{"name": "main"}]}}
    asked = {"uid": "1", "kind": {"kind": "Pod"}, "operation": "CREATE", "object": pod}
    review = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": asked})
    (operation,) = json.loads(base64.b64decode(json.loads(call(review)["body"])["response"]["patch"]))
    assert operation["value"] == {"requests": {"cpu": "100m", "memory": "64Mi"}}
    assert [answer["statusCode"] for answer in (call(review, "/"), call("{"), call(" " * 2**23))] == [404, 400, 413]


def test_a_push_to_the_function_url_reaches_the_queue_if_it_proves_the_present_secret(cloud, monkeypatch):
    def call(body, headers):
        request = {"rawPath": "/push", "requestContext": {"http": {"method": "POST"}}, "body": body.decode()}
        return push.handler(request | {"headers": {k.lower(): v for k, v in headers.items()}}, None)["statusCode"]

    url, store = cloud.new_queue("pushes"), cloud.client("secretsmanager")
    for name, value in (cloud.env | {"EBBTIDE_QUEUE": url, "EBBTIDE_PUSH_SECRET": "push"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(logs, "configure", lambda level: None)
    monkeypatch.setattr(push, "REREAD_SECONDS", 10**10)
    assert call(*pushes.github()) == 503
    store.create_secret(Name="push", SecretString=f"{pushes.SECRET}\n")
    assert [call(*pushes.gitlab(token="new")), call(b" " * 2**23, {}), call(*pushes.github())] == [401, 413, 202]
    (entry,) = open_queue(url).receive(10, 60)
    assert json.loads(entry.body)["data"] == {"function": "source", "name": branch_key(pushes.URL, "dev")}
    store.put_secret_value(SecretId="push", SecretString="new")
    assert call(*pushes.gitlab(token="new")) == 401
    monkeypatch.setattr(push, "REREAD_SECONDS", 1)
    assert [call(*pushes.gitlab(token="new")), call(*pushes.github())] == [202, 401]
