"""The EKS token. Its URL is only taken apart here, never called."""

import base64
import hashlib
import hmac
import os
import ssl
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import pytest

from ebbtide.common.errors import BadInput
from ebbtide.hosts.aws.sign_in import eks_authorization, sign_in
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from tests.support.aws import KEY, REGION, Moto


@pytest.fixture(autouse=True)
def _role(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in (Moto("http://127.0.0.1:1").env | {"AWS_SESSION_TOKEN": "of/the+role"}).items():
        monkeypatch.setenv(name, value)


def signature(url, query, cluster):
    """Signature Version 4, worked out here from AWS's description of it."""
    canonical_query = urlencode(sorted(query.items()), quote_via=quote, safe="")
    headers = f"host:{url.netloc}\nx-k8s-aws-id:{cluster}\n"
    request = "\n".join(["GET", "/", canonical_query, headers, "host;x-k8s-aws-id", hashlib.sha256().hexdigest()])
    scope, key = query["X-Amz-Credential"].partition("/")[2], f"AWS4{KEY}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    text = "\n".join(["AWS4-HMAC-SHA256", query["X-Amz-Date"], scope, hashlib.sha256(request.encode()).hexdigest()])
    return hmac.digest(key, text.encode(), "sha256").hex()


def test_the_token_is_a_presigned_call_that_is_bound_to_the_cluster():
    encoded = eks_authorization("tide")().removeprefix("Bearer k8s-aws-v1.")
    url = urlsplit(base64.urlsafe_b64decode(encoded + "==").decode())
    query = dict(parse_qsl(url.query))
    assert ("=" in encoded, url.scheme, url.netloc) == (False, "https", f"sts.{REGION}.amazonaws.com")
    assert (query["Action"], query["X-Amz-Security-Token"]) == ("GetCallerIdentity", "of/the+role")
    assert query.pop("X-Amz-Signature") == signature(url, query, "tide") != signature(url, query, "another")


def test_the_token_is_signed_again_well_before_its_15_minutes_are_over(monkeypatch):
    signed_at, now = [], [0]
    monkeypatch.setattr("botocore.auth.SigV4QueryAuth.add_auth", lambda self, request: signed_at.append(now[0]))
    authorization = eks_authorization("tide", lambda: now[0])
    for now[0] in range(0, 3600, 10):
        authorization()
        assert now[0] - signed_at[-1] < 600
    assert len(signed_at) < 20


def test_the_real_api_server_is_trusted_by_the_given_ca(bare):
    ca = base64.b64encode(bare.site.cluster.ca_file.read_bytes()).decode()
    settings = AllSettings(eks_cluster="tide", eks_endpoint=bare.kube.connection.url, eks_ca=ca)
    with pytest.raises(ApiError) as caught:
        Kube(sign_in(settings)).request("GET", "/api")
    assert caught.value.code == 401  # It got through TLS, to a cluster that is not EKS.
    with pytest.raises(BadInput, match="EBBTIDE_EKS_CA"):
        sign_in(settings.model_copy(update={"eks_ca": "not a certificate"}))


def test_an_authority_is_held_to_no_stricter_form_than_kubectl_asks_for(bare, monkeypatch):
    strict = ssl.create_default_context(cafile=bare.site.cluster.ca_file)
    strict.verify_flags |= ssl.VERIFY_X509_STRICT  # The default from Python 3.13.
    monkeypatch.setattr(ssl, "create_default_context", lambda cadata: strict)
    settings = AllSettings(eks_cluster="tide", eks_endpoint=bare.kube.connection.url, eks_ca="Q0E=")
    trust = sign_in(settings).pool.connection_pool_kw["ssl_context"]
    assert not trust.verify_flags & ssl.VERIFY_X509_STRICT
    assert (trust.verify_mode, trust.check_hostname) == (ssl.CERT_REQUIRED, True)
