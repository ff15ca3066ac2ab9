"""A GitHub App, against a real git server and a stand-in for the one call to GitHub's API."""

import base64
import json
import time

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ed25519, padding, rsa
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from ebbtide.agent.sources import prepare
from ebbtide.agent.sources.spec import source_of
from ebbtide.git import github
from ebbtide.git.credentials import Credentials, GitHubApp, SourceError
from ebbtide.git.remote import Remote
from tests.git.servers import PASSWORDS

KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))


def pem(key, form=PrivateFormat.TraditionalOpenSSL):
    return key.private_bytes(Encoding.PEM, form, NoEncryption()).decode()


def app(key=None, app_id="7", installation_id="42"):
    return Credentials(private_key=key or pem(KEY), github_app=GitHubApp(app_id, installation_id))


def is_from_the_app(jwt):
    header, claims, signature = (base64.urlsafe_b64decode(part + "==") for part in jwt.split("."))
    try:
        KEY.public_key().verify(signature, jwt.rpartition(".")[0].encode(), padding.PKCS1v15(), hashes.SHA256())
    except InvalidSignature:
        return False
    claims, now = json.loads(claims), time.time()
    return (
        json.loads(header)["alg"] == "RS256"
        and claims["iss"] == "7"
        and claims["iat"] < now < claims["exp"] < now + 600
    )


@pytest.fixture
def hub(https):
    def api(handler):
        https.asked.append(json.loads(handler.rfile.read(int(handler.headers["Content-Length"]))))
        status, body = 201, https.answer
        if not is_from_the_app(jwt := handler.headers["Authorization"].removeprefix("Bearer ")):
            status, body = 401, {"message": jwt}
        elif handler.path != "/api/v3/app/installations/42/access_tokens":
            status, body = 404, {}
        handler.wfile.write(f"HTTP/1.0 {status} -\r\n\r\n{json.dumps(body)}".encode())

    https.api, https.asked, https.answer = api, [], {"token": PASSWORDS["x-access-token"]}
    return https


@pytest.fixture
def url(hub, origin):
    origin.commit({"main.tf": "1"})
    return f"{hub.url}/{origin.folder.name}"


@pytest.mark.parametrize("key", [pem(KEY), pem(KEY, PrivateFormat.PKCS8).replace("\n", "\r\n")], ids=["PKCS1", "CRLF"])
def test_one_token_that_can_only_read_the_repository_serves_look_ups_and_the_fetch(hub, url, origin, tmp_path, key):
    commit = Remote(url, app(key), 120).resolve("main")
    project = prepare(source_of({"git": {"url": url, "ref": commit}}), tmp_path, app(key))
    assert (project / "main.tf").read_text() == "1"
    assert hub.asked == [{"repositories": [origin.folder.name], "permissions": {"contents": "read"}}]


def test_a_token_that_is_refused_or_old_is_replaced(hub, url):
    good, hub.answer = hub.answer, {"token": "revoked"}
    with pytest.raises(SourceError, match="refused the credentials"):
        Remote(url, app(), 30).resolve("main")
    hub.answer = good
    Remote(url, app(), 30).resolve("main")
    github._exchange.cache.expire(time.monotonic() + github.REUSE_SECONDS)
    Remote(url, app(), 30).resolve("main")
    assert len(hub.asked) == 3


@pytest.mark.parametrize(
    ("credentials", "message"),
    [
        (app(pem(OTHER_KEY)), "answered 401; check appID and privateKey, and the clock$"),
        (app(installation_id="43"), "answered 404; check installationID$"),
        (app(installation_id="../42"), "installationID must be a number$"),
        (app(app_id=pem(KEY)), "appID must be its App ID or client ID$"),
        (app("hunter2"), "not an RSA key in PEM form, with no passphrase$"),
        (app(pem(ed25519.Ed25519PrivateKey.generate(), PrivateFormat.PKCS8)), "not an RSA key"),
        (app(KEY.public_key().public_bytes(Encoding.PEM, PublicFormat.PKCS1).decode()), "not an RSA key"),
        (
            app(KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(b"a")).decode()),
            "passphrase",
        ),
    ],
)
def test_wrong_credentials_are_named_and_not_shown(url, credentials, message):
    with pytest.raises(SourceError, match=message) as raised:
        Remote(url, credentials, 30).resolve("main")
    assert not any(secret in str(raised.value) for secret in ("eyJ", "BEGIN", "hunter2"))


def test_an_answer_with_no_token_is_an_error(hub, url):
    hub.answer = ["sign in first"]
    with pytest.raises(SourceError, match="its answer has no token"):
        Remote(url, app(), 30).resolve("main")


@pytest.mark.parametrize(("scheme", "message"), [("http", "not sent over plain http"), ("ssh", "needs an https")])
def test_the_key_is_used_only_with_https(hub, monkeypatch, scheme, message):
    monkeypatch.setattr("ebbtide.git.remote.is_loopback", lambda host: False)
    with pytest.raises(SourceError, match=message):
        Remote(hub.url.replace("https", scheme) + "/acme/shop", app(), 30).resolve("main")


@pytest.mark.parametrize(
    ("origin_url", "api"),
    [
        ("https://GitHub.com", "https://api.github.com"),
        ("https://www.github.com:443", "https://api.github.com"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com"),
        ("https://git.example.com:8443", "https://git.example.com:8443/api/v3"),
        ("https://github.com.example.com", "https://github.com.example.com/api/v3"),
    ],
)
def test_the_api_follows_from_the_repositorys_host(origin_url, api):
    assert github.api_of(origin_url) == api
