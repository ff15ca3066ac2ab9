"""What each field of a Stack becomes in its Workspace and its Updates."""

import json

import pytest

from ebbtide.controllers.stack import render
from ebbtide.kube.objects import secret_data
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.workspace.schema import check_spec
from ebbtide.resources.workspace.view import WorkspaceView
from tests.controllers.stack.builders import desired_of
from tests.support.builders import DELETING, NO_GIT, stack, workspace


def secret(key):
    return {"type": "Secret", "secret": {"name": "s", "key": key}}


def selector(key, **more):
    return {"name": "s", "key": key, **more}


def workspace_spec(spec):
    return desired_of(stack(spec)).workspace["spec"]


def update_for(spec, name="app-1", **metadata):
    stored = stack(spec, **metadata)
    return render.update(StackView(stored), desired_of(stored).spec, name, WorkspaceView(workspace()), "")


@pytest.mark.parametrize(
    ("spec", "auth"),
    [
        ({"gitAuth": {"accessToken": secret("t")}}, {"token": selector("t")}),
        (
            {"gitAuth": {"basicAuth": {"userName": secret("u"), "password": secret("p")}}},
            {"username": selector("u"), "password": selector("p")},
        ),
        ({"gitAuth": {"sshAuth": {"sshPrivateKey": secret("k")}}}, {"sshPrivateKey": selector("k")}),
        (
            {"gitAuth": {"githubApp": {key: secret(key) for key in ("appID", "installationID", "privateKey")}}},
            {"githubApp": {key: selector(key) for key in ("appID", "installationID", "privateKey")}},
        ),
        (
            {"gitAuthSecret": "s"},
            {key: selector(key, optional=True) for key in ("sshPrivateKey", "username", "password")}
            | {"token": selector("accessToken", optional=True)},
        ),
        ({"gitAuthSecret": "old", "gitAuth": {"accessToken": secret("t")}}, {"token": selector("t")}),
    ],
)
def test_git_credentials_are_passed_on_by_name(spec, auth):
    assert workspace_spec(spec)["git"]["auth"] == auth


def test_the_deprecated_forms_of_the_environment_stand_beside_the_templates():
    theirs = {"workspaceTemplate": {"spec": {"envFrom": [{"secretRef": {"name": "third"}}]}}}
    spec = workspace_spec({"accessTokenSecret": "s", "envs": ["first"], "envSecrets": ["second"]} | theirs)
    assert spec["env"] == [{"name": "PULUMI_ACCESS_TOKEN", "valueFrom": {"secretKeyRef": selector("accessToken")}}]
    assert [next(iter(each.items())) for each in spec["envFrom"]] == [
        ("configMapRef", {"name": "first"}),
        ("secretRef", {"name": "second"}),
        ("secretRef", {"name": "third"}),
    ]


def test_what_only_pulumi_knows_is_passed_on_and_named_for_opentofu_to_refuse():
    spec = {"secretsProvider": "awskms://k", "environment": ["base"], "useLocalStackOnly": True, "runProgram": True}
    made = desired_of(stack(spec)).workspace
    assert made["spec"]["stacks"] == [
        {"name": "dev", "create": False, "secretsProvider": "awskms://k", "environment": ["base"]}
    ]
    refused = made["metadata"]["annotations"][names.PULUMI_ONLY]
    assert refused == "spec.secretsProvider, spec.environment, spec.runProgram"


def test_inline_secrets_go_into_a_secret_and_outrank_plain_config():
    literal = {"type": "Literal", "literal": {"value": "hunter3"}}
    desired = desired_of(
        stack({"config": {"a:b": "plain"}, "secrets": {"a:b": "hunter2"}, "secretsRef": {"c": literal}})
    )
    assert "hunter" not in json.dumps(desired.workspace)
    spec, stored = desired.workspace["spec"], secret_data(desired.inline_secrets)
    values = {variable["name"]: stored[variable["valueFrom"]["secretKeyRef"]["key"]] for variable in spec["env"]}
    config = {item["key"]: values[item["valueFrom"]["env"]] for item in spec["stacks"][0]["config"] if item["secret"]}
    assert config == {"a:b": b"hunter2", "c": b"hunter3"}


def test_an_artifact_becomes_the_one_source():
    flux = {"sourceRef": {"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "Bucket", "name": "b"}, "dir": "infra/"}
    desired = desired_of(stack(NO_GIT | {"fluxSource": flux}))
    spec = desired.workspace_at("main@sha1:1", {"url": "http://flux.example/a.tgz", "digest": "sha256:1"})["spec"]
    assert check_spec(spec, "spec").flux.dir == "infra"


TEMPLATE = {"remove": True, "replace": ["r"], "expectNoChanges": True, "continueOnError": True}
EVERYTHING = {"targets": ["t"], "targetDependents": True, "runProgram": True, "updateTemplate": {"spec": TEMPLATE}}


@pytest.mark.parametrize(
    ("spec", "name", "metadata", "type_", "fields"),
    [
        ({}, "app-1", {}, "up", "target targetDependents replace expectNoChanges continueOnError"),
        ({"preview": True}, "app-1", {}, "preview", "target targetDependents replace expectNoChanges"),
        ({}, "app-1", DELETING, "destroy", "runProgram remove continueOnError"),
        ({"updateTemplate": {"spec": {"type": "destroy"}}}, "app-1", {}, "destroy", "target targetDependents"),
        ({"updateTemplate": {"spec": {"target": ["u"]}}}, "app-1", DELETING, "destroy", "target runProgram"),
        ({}, "app-drift1", {}, "preview", "target targetDependents refresh"),
    ],
)
def test_each_type_of_update_gets_the_fields_that_apply_to_it(spec, name, metadata, type_, fields):
    made = update_for(EVERYTHING | spec, name, **metadata)["spec"]
    always = {"workspaceName", "stackName", "type", "ttlAfterCompleted"}
    assert (made["type"], {key for key, value in made.items() if value} - always) == (type_, set(fields.split()))


@pytest.mark.parametrize(
    ("name", "metadata", "guarded"), [("app-1", {}, True), ("app-1", DELETING, False), ("app-drift1", {}, False)]
)
def test_only_a_sync_expects_no_refresh_changes(name, metadata, guarded):
    annotations = update_for({"expectNoRefreshChanges": True}, name, **metadata)["metadata"]["annotations"]
    assert (names.EXPECTS_NO_REFRESH_CHANGES in annotations) == guarded
