"""Which URLs of a Stack count as secret."""

import pytest

from ebbtide.common.errors import BadInput
from ebbtide.kube.objects import secret_data
from tests.controllers.stack.builders import desired_of
from tests.support.builders import stack


def as_field(url):
    return {"backend": url}


def as_literal(url):
    return {"backend": "s3://other", "envRefs": {"PULUMI_BACKEND_URL": {"type": "Literal", "literal": {"value": url}}}}


@pytest.mark.parametrize("given", [as_field, as_literal])
@pytest.mark.parametrize(
    "url",
    [
        "postgres://me:hunter2@db/state",
        "postgres://me:hun/t?er#2@db/state",
        "postgres://db/state?sslmode=require&password=hunter2",
        "postgres://db/state?pass%77ord=hunter2",
        "azblob://state?storage_account=a&sig=hunter2",
        "s3://state?endpoint=https%3A%2F%2Fme%3Ahunter2%40minio",
        "https://hunter2@pulumi.example",
        "host=db password=hunter2",
    ],
)
def test_a_backend_that_may_hold_a_password_goes_through_the_inline_secret(given, url):
    desired = desired_of(stack(given(url)))
    (variable,) = desired.workspace["spec"]["env"]
    assert variable.keys() == {"name", "valueFrom"}
    assert secret_data(desired.inline_secrets) == {variable["valueFrom"]["secretKeyRef"]["key"]: url.encode()}


@pytest.mark.parametrize("given", [as_field, as_literal])
@pytest.mark.parametrize(
    "url", ["https://api.pulumi.com", "s3://state?region=eu-north-1&awssdk=v2", "file:///a@b?no_tmp_dir=true"]
)
def test_any_other_backend_stays_in_the_workspace(given, url):
    desired = desired_of(stack(given(url)))
    assert desired.workspace["spec"]["env"] == [{"name": "PULUMI_BACKEND_URL", "value": url}]
    assert desired.inline_secrets is None


@pytest.mark.parametrize(
    "url",
    [
        *("https://me:hunter2@h/r", "https://me:a/hunter2@h/r", "https://h/r?token=hunter2", "git+https://hunter2@h/r"),
        *("ssh://me:hunter2@h/r", "me:hunter2@h:r", "me:hunter2@h/r", "https:hunter2@h/r"),
    ],
)
def test_a_repository_with_a_password_is_refused_without_being_repeated(url):
    for spec in ({"projectRepo": url}, {"workspaceTemplate": {"spec": {"git": {"url": url}}}}):
        with pytest.raises(BadInput) as refusal:
            desired_of(stack(spec))
        assert "hunter2" not in str(refusal.value)
