"""Credentials and certificates over https."""

import traceback

import pytest

from ebbtide.common.errors import BadInput
from ebbtide.git.credentials import Credentials, SourceError
from ebbtide.git.remote import Remote
from tests.git.servers import PASSWORDS

WRONG = "not-the-password"


@pytest.fixture
def resolve(https, origin):
    return lambda *login: Remote(f"{https.url}/{origin.folder.name}", Credentials(*login), 30).resolve("main")


@pytest.mark.parametrize("user", PASSWORDS)
def test_a_token_or_a_password_opens_the_repository(origin, resolve, user):
    assert origin.commit({}) == resolve(user, PASSWORDS[user])


@pytest.mark.parametrize("login", [(), ("alice", WRONG)])
def test_missing_or_wrong_credentials_point_at_git_auth_and_are_not_repeated(resolve, login):
    with pytest.raises(SourceError, match=r"refused the credentials.*gitAuth") as caught:
        resolve(*login)
    assert WRONG not in "".join(traceback.format_exception(caught.value))


def test_a_server_with_an_untrusted_certificate_never_sees_the_credentials(https, resolve, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(SourceError, match="certificate verify failed") as caught:
        resolve("alice", WRONG)
    assert https.logins == []
    assert WRONG not in "".join(traceback.format_exception(caught.value))


def test_a_password_in_the_url_is_refused_and_not_repeated(https):
    with pytest.raises(BadInput, match="do not belong in the URL") as caught:
        Remote(https.url.replace("//", f"//alice:{WRONG}@") + "/repository", Credentials(), 30)
    assert WRONG not in str(caught.value)
