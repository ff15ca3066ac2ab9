"""Who is shown the page."""

import base64

import pytest
import urllib3

from ebbtide.hosts.serve import admitting
from ebbtide.hosts.settings import AllSettings
from tests.dashboard import scene

PING = {"ce-specversion": "1.0", "ce-id": "1", "ce-source": "test", "ce-type": "foreign"}


def password(text, user="anyone"):
    return "Basic " + base64.b64encode(f"{user}:{text}".encode()).decode()


def test_a_token_opens_the_page_as_a_bearer_or_a_password_but_events_only_as_a_bearer(bare, host, token_file):
    page = host(host="0.0.0.0", auth_token_file=token_file)
    refused = ["", "Bearer wrong", "Basic !!!", password(""), password("é"), password("", "open"), "open:sesame"]
    for path in ("/", f"/?stack={bare.namespace}/app", "/static/live.js"):
        assert {page.get(path, Authorization=each).status for each in refused} == {401}
        for each in ("Bearer open:sesame", password("open:sesame")):
            assert page.get(path, Authorization=each, Host="status.example").status == 200
    assert page.get().headers.getlist("WWW-Authenticate")[0].startswith("Basic realm=")
    answers = [
        urllib3.request("POST", page.url, headers=PING | {"Authorization": each}, timeout=60).status
        for each in ("Bearer open:sesame", password("open:sesame"))
    ]
    assert answers == [204, 401]


def test_a_service_accounts_token_is_a_password_too(bare, host):
    viewer = "system:serviceaccount:ebbtide-system:ebbtide-forwarder"
    page = host(host="0.0.0.0", events=False, oidc_audience="ebbtide", oidc_subjects=viewer)
    tokens = [bare.site.token_of(name, audiences=["ebbtide"]) for name in ("ebbtide-forwarder", "ebbtide-stack")]
    assert [page.get(Authorization=password(token)).status for token in tokens] == [200, 401]


@pytest.mark.parametrize(
    "settings",
    [
        {"events": False},
        {"allow_unauthenticated": True},
        {"events": False, "auth_token_file": "absent"},
        {"events": False, "oidc_audience": "alone"},
    ],
    ids=str,
)
def test_a_host_on_the_network_with_no_usable_token_starts_and_shows_nothing(bare, proxy, host, settings):
    page = host(proxy.kubeconfig, host="0.0.0.0", **settings)
    for path in ("/", f"/?stack={bare.namespace}/app"):
        answer = page.get(path, Host="localhost")
        assert (answer.status, b"status page is off" in answer.data) == (403, True)
    assert (page.get("/healthz").status, proxy.requests) == (200, [])


def test_a_webhook_or_push_host_has_no_page(tmp_path, token_file):
    pushes = {"concerns": "none", "push_secret_file": token_file, "queue": f"sqlite:///{tmp_path}/queue.db"}
    for settings in ({"concerns": "defaults"}, pushes):
        with admitting(AllSettings(port=0, **settings)) as url:
            assert urllib3.request("GET", url, timeout=60).status == 404


def test_with_no_token_only_a_loopback_name_and_no_proxy_will_do(host):
    page = host()
    for name in ("localhost:8080", "LOCALHOST", "127.0.0.1:1", "[::1]:8080"):
        assert page.get(Host=name).status == 200, name
    for name in ("rebound.test", "localhost.rebound.test:80", "127.0.0.1.rebound.test", "0.0.0.0", "[", ""):
        assert page.get(Host=name).status == 403, name
    for header in ("X-Forwarded-For", "Forwarded"):
        assert page.get(**{header: "for=unknown"}).status == 403


def test_the_page_only_reads_and_refuses_bad_names(bare, proxy, host):
    scene.stack(bare, "app")
    page = host(proxy.kubeconfig)
    for query in ("stack=app", "stack=/app", "stack=a/../b", "stack=a/b&run=../c", "q=" + "x" * 3000):
        assert page.get(f"/?{query}").status == 400, query
    assert proxy.requests == []
    for query in ("stacks=-1", "stacks=999", "stacks=%C2%B2", "stacks=" + "9" * 500, "q=%20APP%20"):
        page.shows("stacks", "/app Ready", query)
    page.shows("stack", "does not serve the namespace kube-system", "stack=kube-system/app")
    page.shows("stack", "There is no Stack", f"stack={bare.namespace}/absent")
    assert page.get("/static/../routes.py").status == 404
    assert proxy.writes() == []
