"""The Lambda function of a controller that takes events, with its queues, role and alarms."""

from ebbtide.install.aws import cloudformation as cf
from ebbtide.kube.objects import Obj

_TWO_WEEKS = 14 * 86400
# The last two are for Lambda's poller.
_QUEUE_ACTIONS = ("SendMessage", "ChangeMessageVisibility", "GetQueueAttributes", "ReceiveMessage", "DeleteMessage")


def sections(name: str) -> Obj:
    id_ = cf.logical_id(name)
    return {
        "settings": {name: {"environment": "${self:custom.settings}"}},
        "functions": {name: _function(name, id_)},
        "resources": {"extensions": cf.in_vpc(id_), "Resources": _resources(name, id_)},
    }


def forwarder_policy(names: list[str]) -> Obj:
    queues = [cf.arn(f"{cf.logical_id(name)}Queue") for name in names]
    document = cf.policy(cf.allow(queues, "sqs:SendMessage", "sqs:GetQueueAttributes"))
    policy = {"Type": "AWS::IAM::ManagedPolicy", "Properties": {"PolicyDocument": document}}
    return {"resources": {"Resources": {"ForwarderPolicy": policy}}}


def _function(name: str, id_: str) -> Obj:
    batches = {
        "arn": cf.arn(f"{id_}Queue"),
        "batchSize": 10,
        "functionResponseType": "ReportBatchItemFailures",
        "maximumConcurrency": "${self:custom.maximumConcurrency}",
    }
    return {
        "handler": f"ebbtide.hosts.aws.{name}.handler",
        "role": f"{id_}Role",
        # Lambda would cut a chain of markers after about 16. EBBTIDE_MAX_HOPS is our own bound.
        "recursiveLoop": "Allow",
        # The next tick replaces a failed one. Lambda would try each three times, and keep them for six hours.
        "maximumRetryAttempts": 0,
        "maximumEventAge": 60,
        "environment": cf.sign_in_variables(name) | {"EBBTIDE_QUEUE": {"Ref": f"{id_}Queue"}},
        "events": [{"schedule": "${self:custom.schedule}"}, {"sqs": batches}],
    }


def _resources(name: str, id_: str) -> Obj:
    queue, dead = f"{id_}Queue", f"{id_}DeadLetters"
    redrive = {"deadLetterTargetArn": cf.arn(dead), "maxReceiveCount": "${self:custom.maxReceiveCount}"}
    rights = [
        cf.allow(cf.arn(queue), *(f"sqs:{action}" for action in _QUEUE_ACTIONS)),
        cf.allow(cf.arn(dead), "sqs:SendMessage"),
    ]
    return {
        queue: _queue(name, VisibilityTimeout="${self:custom.visibilityTimeout}", RedrivePolicy=redrive),
        dead: _queue(f"{name}-dead", MessageRetentionPeriod=_TWO_WEEKS),
        f"{id_}Role": cf.role(id_, *rights, account=name),
        f"{id_}Access": cf.access_entry(id_, name, "OnEks"),
        f"{id_}ErrorsAlarm": cf.errors_alarm(id_),
        f"{id_}BacklogAlarm": cf.queue_alarm(
            queue,
            "ApproximateAgeOfOldestMessage",
            "A message has waited for far longer than the longest delay, which is 15 minutes.",
            threshold=1800,
        ),
        f"{id_}DeadLettersAlarm": cf.queue_alarm(
            dead, "ApproximateNumberOfMessagesVisible", "There are dead letters. `ebbtide queue list` shows why."
        ),
    }


def _queue(name: str, **properties: object) -> Obj:
    return {"Type": "AWS::SQS::Queue", "Properties": {"QueueName": cf.prefixed(name), **properties}}
