"""serverless.yml against the source. `.ci/run` has osls and cfn-lint check its form."""

import json
import pkgutil
import re

import pytest

from ebbtide.common.settings import variable
from ebbtide.common.times import parse_duration
from ebbtide.controllers import registry
from ebbtide.hosts.aws.events import longest_step
from ebbtide.hosts.settings import AllSettings
from ebbtide.install.aws.cloudformation import arn
from ebbtide.install.rights import ACCOUNTS
from tests.hosts.aws.template import FUNCTIONS, QUEUED, RESOURCES, TEMPLATE, fixed_variables

TIMEOUT = TEMPLATE["provider"]["timeout"]
HANDLERS = [function["handler"] for function in FUNCTIONS.values()]


def trigger(controller, kind):
    (found,) = [event[kind] for event in FUNCTIONS[controller]["events"] if kind in event]
    return found


def test_each_controller_has_a_function_and_a_queue_if_it_takes_events():
    assert {name.split(".")[-2] for name in HANDLERS} == {*registry.NAMES, "push"}
    assert set(QUEUED) == {each.name for each in registry.load_all() if each.takes_events}


@pytest.mark.parametrize("handler", HANDLERS)
def test_a_handler_exists(handler):
    assert callable(pkgutil.resolve_name(handler))


def test_the_names_in_live_deployments_stay():
    usual = ("stack", "workspace", "cleanup", "sizing", "scratch", "defaults", "push")
    deployed = {name: f"{name}.handler" for name in usual} | {"webhook": "scratch.admit"}
    assert {name: FUNCTIONS[name]["handler"].removeprefix("ebbtide.hosts.aws.") for name in deployed} == deployed


@pytest.mark.parametrize("controller", [*QUEUED, "webhook", "push"])
def test_every_variable_is_a_setting(controller):
    assert FUNCTIONS[controller]["environment"].keys() <= set(map(variable, AllSettings.model_fields))


@pytest.mark.parametrize("controller", QUEUED)
def test_the_settings_fit_the_schedule_the_timeout_and_the_queue(controller):
    settings, queue = AllSettings.from_variables(fixed_variables(controller)), RESOURCES[f"{controller.title()}Queue"]
    minutes = re.fullmatch(r"rate\((\d+) minutes?\)", trigger(controller, "schedule"))[1]
    assert settings.sweep_interval == parse_duration(f"{minutes}m")
    assert (
        longest_step(registry.load(controller), settings) + settings.kube_api_timeout < TIMEOUT < settings.cleanup_lease
    )
    assert queue["Properties"]["VisibilityTimeout"] >= 6 * TIMEOUT
    function = FUNCTIONS[controller]
    assert (function["maximumRetryAttempts"], function["maximumEventAge"]) == (0, settings.sweep_interval)
    assert settings.max_attempts < queue["Properties"]["RedrivePolicy"]["maxReceiveCount"]


@pytest.mark.parametrize("controller", QUEUED)
def test_a_function_feeds_its_own_queue_and_may_fail_single_records(controller):
    function, queue = FUNCTIONS[controller], f"{controller.title()}Queue"
    assert function["environment"]["EBBTIDE_QUEUE"] == {"Ref": queue}
    assert trigger(controller, "sqs")["arn"] == arn(queue)
    assert trigger(controller, "sqs")["functionResponseType"] == "ReportBatchItemFailures"
    assert function["recursiveLoop"] == "Allow"
    sink = TEMPLATE["resources"]["Outputs"]["Sink"]["Value"]["Fn::Sub"].replace("{concern}", controller)
    assert sink.endswith(f"/{RESOURCES[queue]['Properties']['QueueName']}")
    (forwarding,) = RESOURCES["ForwarderPolicy"]["Properties"]["PolicyDocument"]["Statement"]
    assert arn(queue) in forwarding["Resource"]


@pytest.mark.parametrize("name", [*QUEUED, "webhook"])
def test_a_function_joins_the_vpc_and_signs_in_with_its_own_group_or_else_its_own_secret(name):
    assert TEMPLATE["resources"]["extensions"][f"{name.title()}LambdaFunction"]["Properties"]["VpcConfig"]["Fn::If"]
    assert RESOURCES[f"{name.title()}Access"]["Properties"]["KubernetesGroups"] == [f"ebbtide:{name}"]
    assert name in ACCOUNTS
    (policy,) = RESOURCES[FUNCTIONS[name]["role"]]["Properties"]["Policies"]
    (secret,) = (each for each in policy["PolicyDocument"]["Statement"] if "secretsmanager" in str(each))
    condition, on_eks, elsewhere = secret["Fn::If"]
    assert (condition, on_eks) == ("OnEks", {"Ref": "AWS::NoValue"})
    assert elsewhere["Resource"] == {"Fn::Sub": f"${{self:custom.secrets}}-{name}-??????"}


@pytest.mark.parametrize("name", [name for name, function in FUNCTIONS.items() if "url" in function])
def test_a_function_is_capped_if_it_has_a_url_and_reserves_nothing_otherwise(name):
    condition, *caps = FUNCTIONS[name]["reservedConcurrency"]["Fn::If"]
    assert TEMPLATE["resources"]["Conditions"][condition] == {"Fn::Equals": [FUNCTIONS[name]["url"], True]}
    # A ReplicaSet makes up to 30 pods at once.
    assert caps == [5 if name == "push" else 50, {"Ref": "AWS::NoValue"}]


def test_the_scratch_webhook_has_no_url_and_no_access_entry_by_default():
    assert FUNCTIONS["webhook"]["url"] == "${strToBool(${param:scratchWebhook, 'false'})}"
    assert TEMPLATE["params"]["default"]["scratchWebhook"] == "false"
    assert RESOURCES["WebhookAccess"]["Condition"] == "AdmitsOnEks"
    assert "sqs" not in str(RESOURCES["WebhookRole"])


@pytest.mark.parametrize("controller", [*QUEUED, "defaults"])
def test_nothing_of_one_function_names_that_of_another(controller):
    own = [FUNCTIONS[controller], *(value for name, value in RESOURCES.items() if name.startswith(controller.title()))]
    named = re.findall(rf'[":.-]({"|".join(FUNCTIONS)})(?!Image)', json.dumps(own), re.IGNORECASE)
    assert {name.lower() for name in named} == {controller}


def test_the_public_function_may_only_write_its_log():
    (policy,) = RESOURCES[FUNCTIONS["defaults"]["role"]]["Properties"]["Policies"]
    actions = [action for statement in policy["PolicyDocument"]["Statement"] for action in statement["Action"]]
    assert actions == ["logs:CreateLogStream", "logs:PutLogEvents"]
    assert "environment" not in FUNCTIONS["defaults"]
    assert all(name.startswith("EBBTIDE_DEFAULT_") for name in TEMPLATE["provider"]["environment"])


def test_the_push_function_is_closed_by_default_and_may_only_read_its_secret_and_feed_the_stack_queue():
    function = FUNCTIONS["push"]
    assert (function["url"], TEMPLATE["params"]["default"]["push"]) == ("${strToBool(${param:push})}", "false")
    assert function["environment"] == {
        "EBBTIDE_QUEUE": FUNCTIONS["stack"]["environment"]["EBBTIDE_QUEUE"],
        "EBBTIDE_PUSH_SECRET": "${self:custom.prefix}-push",
    }
    role = RESOURCES[function["role"]]["Properties"]
    (policy,) = role["Policies"]
    assert [(each["Action"], each["Resource"]) for each in policy["PolicyDocument"]["Statement"]] == [
        (["logs:CreateLogStream", "logs:PutLogEvents"], arn("PushLogGroup")),
        (["sqs:SendMessage"], arn("StackQueue")),
        (["secretsmanager:GetSecretValue"], {"Fn::Sub": "${self:custom.secrets}-push-??????"}),
    ]
    assert "ManagedPolicyArns" not in role
