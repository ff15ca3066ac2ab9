"""What holds alike over git://, https and ssh."""

import socket

import pytest

from ebbtide.agent.sources import prepare
from ebbtide.agent.sources.spec import source_of
from ebbtide.git.credentials import Credentials, SourceError
from ebbtide.git.remote import Remote
from tests.git.servers import PASSWORDS


@pytest.fixture(params=["git", "https", "ssh"])
def credentials(request, origin):
    """Also points `origin.url` at the server that they open."""
    if request.param == "git":
        return Credentials()
    server = request.getfixturevalue("https" if request.param == "https" else "sshd")
    origin.url = f"{server.url}/{origin.folder.name}"
    if request.param == "https":
        return Credentials("x-access-token", PASSWORDS["x-access-token"])
    return Credentials(private_key=server.key, known_hosts=server.hosts["ed25519"])


@pytest.fixture
def version(origin, credentials, tmp_path):
    return lambda **git: (
        prepare(source_of({"git": {"url": origin.url, **git}}), tmp_path, credentials) / "version"
    ).read_text()


def test_branches_tags_and_head_resolve_to_commits_and_a_branch_wins_over_a_tag(origin, credentials):
    old, new = origin.commit({}), origin.commit({})
    origin.git("branch", "release/1", old)
    origin.git("tag", "light", old)
    origin.git("tag", "--message=Release", "annotated", old)
    origin.git("tag", "main", old)
    expected = {"HEAD": new, "main": new, "refs/tags/main": old, "release/1": old, "light": old, "annotated": old}
    remote = Remote(origin.url, credentials, 30)
    assert {ref: remote.resolve(ref) for ref in expected} == expected


@pytest.mark.parametrize("shallow", [False, True])
def test_one_work_folder_follows_new_commits_and_goes_back_to_an_old_one(origin, version, shallow):
    first = origin.commit({"version": "1"})
    origin.commit({"version": "2"})
    assert version(shallow=shallow) == "2"
    origin.commit({"version": "3"})
    assert version(shallow=shallow, ref="main") == "3"
    assert version(shallow=shallow, ref=first) == "1"


@pytest.mark.parametrize(("shallow", "commits"), [(False, "2"), (True, "1")])
def test_only_a_shallow_checkout_leaves_the_history_out(origin, version, tmp_path, shallow, commits):
    origin.commit({"version": "1"})
    origin.commit({"version": "2"})
    version(shallow=shallow)
    assert origin.git("-C", tmp_path / "source", "rev-list", "--count", "HEAD") == commits


@pytest.mark.parametrize(("ref", "message"), [("mai", "has no branch or tag mai"), ("a" * 40, "has no commit a{40}")])
def test_a_missing_revision_is_named_and_does_not_spoil_the_next_checkout(origin, version, ref, message):
    origin.commit({"version": "1"})
    with pytest.raises(SourceError, match=message):
        version(ref=ref)
    assert version() == "1"


def test_a_missing_repository_is_named(origin, credentials):
    with pytest.raises(SourceError, match=f"{origin.folder.name}-gone"):
        Remote(f"{origin.url}-gone", credentials, 30).resolve("main")


def test_a_silent_server_times_out_after_one_attempt(origin, credentials):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"{origin.url.partition(':')[0]}://127.0.0.1:{silent.getsockname()[1]}/repository"
        with pytest.raises(SourceError, match="timed out"):
            Remote(url, credentials, 0.2).resolve("main")
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
