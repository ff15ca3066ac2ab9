"""POST /push: who is believed, what is queued, and what else a host for pushes shows."""

import json
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest
import urllib3

from ebbtide.common.documents import MAX_BODY_BYTES
from ebbtide.common.errors import BadInput
from ebbtide.git.urls import branch_key
from ebbtide.hosts.http.app import create_app
from ebbtide.hosts.push import Pushes, proof, secrets
from ebbtide.hosts.serve import admitting, serving
from ebbtide.hosts.settings import AllSettings
from ebbtide.runtime import hints
from ebbtide.runtime.controller import Context
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.queues import open_queue
from tests.support.pushes import SECRET, URL, github, gitlab, signed

DEV, SSH = (URL, "dev"), "git@ssh.example.com:acme/shop.git"


@pytest.fixture
def secret_file(tmp_path):
    (path := tmp_path / "secret").write_text(SECRET)
    return path


@pytest.fixture
def post(secret_file):
    """Gives the answer, and what the markers mean."""
    stored = []
    client = create_app(lambda: None, pushes=Pushes(secrets.in_file(str(secret_file)), stored.append)).test_client()

    def post(body, headers):
        stored.clear()
        answer = client.post("/push", data=body, headers=headers)
        assert all(marker.get_extension("concern") == "stack" for marker in stored)
        return answer, sorted(map(hints.read, stored), key=repr)

    return post


def as_form(body):
    body, headers = signed(urlencode({"payload": body}).encode())
    return body, headers | {"Content-Type": "application/x-www-form-urlencoded"}


TAKEN = {
    "GitHub": (github(), [DEV]),
    "default branch": (github("refs/heads/main"), [(URL, "main"), (URL, "")]),
    "tag": (github("refs/tags/main"), [(URL, "main")]),
    "deleted": (github(deleted=True, after="0" * 40, head_commit=None), [DEV]),
    "form": (as_form(github("refs/heads/a+b&é", note="x y")[0]), [(URL, "a+b&é")]),
    "GitLab": (gitlab(git_ssh_url=SSH, web_url=None), [DEV, (SSH, "dev")]),
    "GitLab default branch": (gitlab("refs/heads/main", git_ssh_url="?"), [(URL, "main"), (URL, "HEAD")]),
    "GitLab tag": (gitlab("refs/tags/v1", "tag_push"), [(URL, "v1")]),
}


@pytest.mark.parametrize("case", TAKEN)
def test_a_push_queues_one_look_up_for_each_way_to_follow_it(post, case):
    request, followed = TAKEN[case]
    answer, markers = post(*request)
    assert (answer.status_code, markers) == (
        202,
        sorted((Wake("source", "", branch_key(*f)) for f in followed), key=repr),
    )


IDLE = {
    "ping": (signed(b'{"zen": "Be brief."}', event="ping"), 200, "not a push"),
    "other event": (signed(github()[0], event="create"), 200, "not a push"),
    "other GitLab event": (gitlab(kind="pipeline"), 200, "not a push"),
    "no proof": ((github()[0], {"X-GitHub-Event": "push"}), 401, "no signature"),
    "wrong secret": (github(secret="another"), 401, "no signature"),
    "empty secret": (github(secret=""), 401, "no signature"),
    "unsigned ping": (signed(b"{}", "another", "ping"), 401, "no signature"),
    "changed body": ((github("refs/heads/x")[0], github()[1]), 401, "no signature"),
    "unsigned and malformed": (signed(b"{", "another"), 401, "no signature"),
    "wrong token": (gitlab(token=SECRET[:-1]), 401, "no signature"),
    "empty token": (gitlab(token=""), 401, "no signature"),
    "odd token": (gitlab(token="é"), 401, "no signature"),
    "malformed": (signed(b"{"), 400, "malformed JSON"),
    "deep": (signed(b"[" * 10**5), 400, "nested"),
    "list": (signed(b"[]"), 400, "no ref"),
    "odd ref": (github(7), 400, "no ref"),
    "no URL": (github(url="nowhere"), 400, "no repository URL"),
    "no event": ((gitlab()[0], {"X-Gitlab-Token": SECRET}), 400, "no X-GitHub-Event"),
    "large": (signed(b" " * (MAX_BODY_BYTES + 1)), 413, "4 MiB"),
}


@pytest.mark.parametrize("case", IDLE)
def test_anything_else_queues_nothing_and_is_told_why(post, case):
    request, status, words = IDLE[case]
    answer, markers = post(*request)
    assert (answer.status_code, markers) == (status, [])
    assert words in answer.text


def test_the_signature_in_githubs_manual_holds():
    headers = {"x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}
    assert proof.holds(headers, b"Hello, World!", [b"It's a Secret to Everybody"], 0)


@pytest.mark.parametrize(
    ("change", "age", "holds"),
    [
        ({}, 300, True),
        ({}, 301, False),
        ({}, -301, False),
        ({"webhook-id": "another"}, 0, False),
        ({"webhook-timestamp": "1614265331"}, 0, False),
        ({"webhook-timestamp": "9" * 5000}, 0, False),
        ({"webhook-signature": ""}, 0, False),
    ],
)
def test_a_signing_token_is_checked_as_in_the_example_of_standard_webhooks(change, age, holds):
    headers = {
        "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
        "webhook-timestamp": "1614265330",
        "webhook-signature": "v1,b2xk v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    }
    known = [b"plain", b"whsec_", b"whsec_abcde", b"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"]
    assert proof.holds(headers | change, b'{"test": 2432232314}', known, 1614265330 + age) is holds


def test_secrets_rotate_while_the_host_runs_however_the_file_is_saved(post, secret_file):
    def statuses():
        return [post(*github(secret=secret))[0].status_code for secret in (SECRET, "nëw", "")]

    secret_file.write_bytes(f"\ufeff{SECRET}\r\n\r\nnëw \r\n".encode())
    assert statuses() == [202, 202, 401]
    secret_file.write_bytes("nëw\n".encode())
    assert statuses() == [401, 202, 401]
    secret_file.write_text("\n")
    assert statuses() == [503] * 3
    secret_file.unlink()
    assert post(*github())[0].text == "cannot take a push now; see the log\n"


@pytest.mark.parametrize(
    ("data", "words"),
    [(b"\xef\xbb\xbf\r\n", "empty"), ("s".encode("utf-16"), "not UTF-8"), ("s\n".encode("utf-16-le"), "not UTF-8")],
)
def test_a_host_does_not_start_with_an_unusable_secret(secret_file, data, words):
    secret_file.write_bytes(data)
    with pytest.raises(BadInput, match=f"--push-secret-file .*{words}"):
        admitting(AllSettings(push_secret_file=str(secret_file))).__enter__()


def test_there_is_no_route_without_a_secret():
    assert create_app(lambda: None).test_client().post("/push").status_code == 404


@contextmanager
def one_push_is_queued(tmp_path, secret_file, host, **more):
    settings = AllSettings(push_secret_file=str(secret_file), queue=f"sqlite:///{tmp_path}/queue.db", port=0, **more)
    with host(settings) as url:
        body, headers = github()
        for _ in range(2):
            assert urllib3.request("POST", f"{url}/push", body=body, headers=headers, timeout=60).status == 202
        yield lambda method, path: urllib3.request(method, url + path, timeout=60).status
    (entry,) = open_queue(settings.queue).receive(10, 60)
    assert json.loads(entry.body)["data"] == {"function": "source", "name": branch_key(*DEV)}


def test_a_host_for_pushes_alone_needs_no_cluster_and_shows_nothing_else(tmp_path, secret_file):
    with one_push_is_queued(tmp_path, secret_file, admitting, concerns="none") as status:
        others = [("POST", "/"), ("POST", "/dead-letters"), ("POST", "/admit"), ("GET", "/metrics"), ("GET", "/readyz")]
        assert [status(*request) for request in others] == [404] * 5
        assert status("GET", "/healthz") == 200


def test_a_push_needs_no_bearer_token_where_events_do(bare, tmp_path, secret_file):
    def host(settings):
        return serving(Context(bare.kube, settings), watch=False, pump=False, resync=False)

    with one_push_is_queued(tmp_path, secret_file, host, auth_token_file=str(secret_file)) as status:
        assert status("POST", "/") == 401
