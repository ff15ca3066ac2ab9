"""An invalid spec is refused with the field named, and no field is silently ignored."""

import re

import pytest

from ebbtide.common.errors import BadInput
from ebbtide.resources import names
from ebbtide.resources.update.schema import problem_with
from ebbtide.resources.workspace.schema import check_spec
from tests.controllers.stack.builders import desired_of
from tests.support.builders import NEW, NO_GIT, REPO, stack, update

SECRET = {"type": "Secret", "secret": {"name": "s", "key": "k"}}
LITERAL = {"type": "Literal", "literal": {"value": "v"}}
FLUX = {"sourceRef": {"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "name": "r"}}


@pytest.mark.parametrize(
    ("spec", "start"),
    [
        ({"gitAuth": {"githubApp": {"appID": SECRET}}}, "gitAuth.githubApp.installationID: required"),
        ({"fluxSource": FLUX}, "fluxSource: cannot be combined with projectRepo"),
        (NO_GIT | {"fluxSource": FLUX, "programRef": {"name": "p"}}, "programRef: cannot be combined with fluxSource"),
        (NO_GIT | {"fluxSource": FLUX | {"dir": "../x"}}, "fluxSource.dir:"),
        (
            NO_GIT | {"fluxSource": {"sourceRef": FLUX["sourceRef"] | {"apiVersion": "../v1"}}},
            "fluxSource.sourceRef.api",
        ),
        (
            NO_GIT | {"programRef": {"name": "p"}, "workspaceTemplate": {"spec": {"local": {"dir": "/p"}}}},
            "workspaceTemplate.spec.local: cannot be combined",
        ),
        (NO_GIT | {"gitAuthSecret": "s"}, "projectRepo: required"),
        ({"envSecrets": ["../x"]}, "envSecrets[0]:"),
        ({"accessTokenSecret": "A B"}, "accessTokenSecret:"),
        ({"configRef": {"k": {"name": "c"}}}, "configRef.k.key: required"),
        ({"prerequisites": [{"name": "a/b"}]}, "prerequisites[0].name:"),
        ({"prerequisites": [{"name": "a", "requirement": {"succeededWithinDuration": "1"}}]}, "prerequisites[0].req"),
        ({"brnach": "main"}, "brnach: unknown field"),
        ({"stack": "--help"}, "stack:"),
        ({"projectRepo": "ext::sh"}, "projectRepo:"),
        ({"projectRepo": ""}, "projectRepo: required"),
        ({"branch": "-b"}, "branch:"),
        ({"branch": ""}, "branch: give exactly one"),
        ({"commit": NEW}, "branch: give exactly one"),
        ({"repoDir": "../x"}, "repoDir:"),
        ({"workspaceReclaimPolicy": "delete"}, "workspaceReclaimPolicy:"),
        ({"envRefs": {"A": {"type": "Env", "env": {"name": "HOME"}}}}, "envRefs.A.type:"),
        ({"envRefs": {"A": {"type": "Secret"}}}, "envRefs.A.secret: required"),
        ({"envRefs": {"A": SECRET | {"secret": SECRET["secret"] | {"namespace": "b"}}}}, "envRefs.A.secret.namespace:"),
        ({"gitAuth": {"accessToken": LITERAL}}, "gitAuth.accessToken.type: must be Secret"),
        ({"gitAuth": {"accessToken": SECRET, "sshAuth": {"sshPrivateKey": SECRET}}}, "gitAuth: give only one"),
        ({"updateTemplate": {"spec": {"workspaceName": "other"}}}, "updateTemplate.spec.workspaceName:"),
        ({"workspaceTemplate": {"spec": {"local": {"dir": "/p"}}}}, "workspaceTemplate.spec.local:"),
    ],
)
def test_a_bad_stack_field_is_named(spec, start):
    with pytest.raises(BadInput, match=f"^spec.{re.escape(start)}"):
        desired_of(stack(spec))


@pytest.mark.parametrize(
    "key", [names.RETAIN_FOR, names.SUSPEND, names.ENGINE, names.DEADLINE, names.DRIFT_CHECK, names.POLL_EVERY]
)
def test_a_bad_annotation_is_named(key):
    with pytest.raises(BadInput, match=f"^metadata.annotations.{key}: "):
        desired_of(stack(annotations={key: "perhaps"}))


@pytest.mark.parametrize("name", ["a" * 43, "1st", "a.b"])
def test_a_stack_name_that_cannot_name_a_service_is_refused(name):
    with pytest.raises(BadInput, match=r"^metadata\.name: "):
        desired_of(stack(name=name))


@pytest.mark.parametrize(
    ("spec", "start"),
    [
        ({"flux": {"url": "x"}}, "flux.digest: required"),
        ({"git": {"url": REPO}, "projectInfo": {"name": "p", "runtime": "yaml"}}, "projectInfo: cannot be combined"),
        ({"git": {"url": ""}}, "git.url:"),
        ({"local": {"dir": "relative"}}, "local.dir:"),
        ({"resources": {"limits": {"memory": "1GB"}}}, "resources.limits.memory:"),
        ({"envFrom": [{"secretRef": {"name": "../x"}}]}, "envFrom[0].secretRef.name:"),
        ({"podTemplate": {"spec": {"containers": [{"image": "x"}]}}}, "podTemplate.spec.containers[0].name: required"),
        ({"podTemplate": {"spec": "text"}}, "podTemplate.spec: must be a mapping"),
    ],
)
def test_a_bad_workspace_field_is_named(spec, start):
    with pytest.raises(BadInput, match=f"^spec.{re.escape(start)}"):
        check_spec(spec, "spec")


@pytest.mark.parametrize(
    ("field", "value"),
    [("type", "apply"), ("ttlAfterCompleted", "soon"), ("workspaceName", "a.b")],
)
def test_a_bad_update_field_is_named(field, value):
    assert problem_with(update(spec={field: value})).startswith(f"spec.{field}: ")
