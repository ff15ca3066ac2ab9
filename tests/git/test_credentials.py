"""Which credentials a Workspace's selectors find in real Secrets."""

import pytest

from ebbtide.git.credentials import Credentials, GitHubApp, SourceError, read_credentials

KEYS = {"sshPrivateKey": "sshPrivateKey", "token": "accessToken", "username": "username", "password": "password"}
#: What `gitAuthSecret` stands for.
ANY = {field: {"name": "git", "key": key, "optional": True} for field, key in KEYS.items()}


def test_of_optional_keys_the_first_kind_that_is_there_counts(bare):
    data = {
        "sshPrivateKey": "key\n",
        "known_hosts": "h",
        "accessToken": "\ufefft\r\n",
        "username": "u",
        "password": "p",
    }
    for dropped, expected in [
        ((), Credentials(None, "p", "key", "h")),
        (("password", "known_hosts"), Credentials(private_key="key")),
        (("sshPrivateKey",), Credentials("x-access-token", "t")),
        (("sshPrivateKey", "accessToken"), Credentials("u", "p")),
    ]:
        bare.secret("git", **{key: value for key, value in data.items() if key not in dropped})
        assert read_credentials(bare.kube, bare.namespace, ANY) == expected, dropped


def test_what_is_missing_is_named(bare):
    for data, auth, message in [
        (None, ANY, "does not exist"),
        ({"token": "t", "password": "p"}, ANY, "has no key sshPrivateKey or accessToken or username"),
        ({"username": "u"}, ANY, "has no key password"),
        ({"username": "u"}, ANY | {"token": {"name": "git", "key": "t"}}, "has no key t"),
    ]:
        if data:
            bare.secret("git", **data)
        with pytest.raises(SourceError, match=f"^the Secret git {message}$"):
            read_credentials(bare.kube, bare.namespace, auth)


def test_a_github_apps_credentials_can_key_a_shared_look_up_and_show_nothing(bare):
    bare.secret("git", appID="7\n", installationID=" 42\r\n", privateKey="the-key\n")
    auth = {"githubApp": {key: {"name": "git", "key": key} for key in ("appID", "installationID", "privateKey")}}
    found = {read_credentials(bare.kube, bare.namespace, auth) for _ in range(2)}
    assert found == {Credentials(private_key="the-key", github_app=GitHubApp("7", "42"))}
    assert "the-key" not in repr(found)
