"""What holds alike over git://, https and ssh."""

import socket

import pytest

from ebbtide.agent.sources import prepare
from ebbtide.agent.sources.spec import source_of
from ebbtide.agent.sources.submodules import Origin, origin_of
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


def add_submodule(parent, path, url, commit, more=""):
    with (parent.folder / ".gitmodules").open("a") as listing:
        listing.write(f'[submodule "{path}"]\n path = {path}\n url = {url}\n{more}')
    (parent.folder / path).mkdir(parents=True, exist_ok=True)
    parent.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")


def test_submodules_come_with_the_same_credentials_and_only_a_used_one_must(
    origin, credentials, make_repository, tmp_path
):
    def project(folder):
        return prepare(source_of({"git": {"url": origin.url, "dir": folder}}), tmp_path, credentials)

    outer, inner = (make_repository(f"{origin.folder.name}-{name}") for name in ("outer", "inner"))
    add_submodule(outer, "inner", f"../{inner.folder.name}", inner.commit({"version": "inner"}))
    add_submodule(origin, "vendor/outer", f"../{outer.folder.name}", outer.commit({"version": "1", "old": ""}))
    add_submodule(origin, "theme", "../absent", "a" * 40)
    add_submodule(origin, "app/skipped", "../absent", "a" * 40, " update = none\n")
    origin.commit({"app/main.tf": 'source = "../vendor/outer"', "site/main.tf": 'source = "../theme/x"'})
    assert (project("app").parent / "vendor/outer/inner/version").read_text() == "inner"
    origin.git("update-index", "--cacheinfo", f"160000,{outer.commit({'version': '2', 'old': None})},vendor/outer")
    origin.commit({})
    assert {path.name for path in project("vendor/outer").iterdir()} == {".gitmodules", "inner", "version"}
    with pytest.raises(SourceError, match="cannot fetch the submodule theme"):
        project("site")


@pytest.mark.parametrize(
    ("parent", "url", "reached", "signed_in"),
    [
        ("https://git.invalid/a/b", "git@git.invalid:a/c.git", "https://git.invalid/a/c.git", True),
        ("git@git.invalid:a/b.git", "https://git.invalid/a/c", "git@git.invalid:a/c", True),
        ("git@git.invalid:a/b.git", "../c.git", "git@git.invalid:a/c.git", True),
        ("https://git.invalid/a/b", "https://me@git.invalid/c", "https://git.invalid/c", True),
        ("https://git.invalid/a/b", "https://other.invalid/c", "https://other.invalid/c", False),
        ("https://git.invalid/a/b", "https://git.invalid:8443/c", "https://git.invalid:8443/c", False),
    ],
)
def test_credentials_reach_no_other_server(parent, url, reached, signed_in):
    ours = Credentials("alice", "secret")
    assert origin_of(url, Origin(parent, ours)) == (reached, ours if signed_in else Credentials())


def test_a_commits_tree_is_read_without_a_checkout(origin, credentials):
    origin.commit({"old": ""})
    root, trees = Remote(origin.url, credentials, 30).fetch_trees(origin.commit({"a/b": ""}))
    assert (root.decode(), len(trees)) == (origin.git("rev-parse", "HEAD^{tree}"), 2)


def test_opentofu_fetches_a_private_module_with_the_sources_credentials(origin, credentials, tofu_bench, request):
    values = {"token": credentials.password, "sshPrivateKey": credentials.private_key}
    given = {key: value for key, value in values.items() if value}
    tofu_bench.world.secret("git", known_hosts=credentials.known_hosts, **given)
    if credentials.password:
        tofu_bench.set_env(GIT_SSL_CAINFO=str(request.getfixturevalue("https").certificate))
    check = 'provisioner "local-exec" { command = "! (env; ls -R ../..) | grep -i -e ssh-key -e git-cred" }'
    leak = f'resource "terraform_data" "it" {{\n {check}\n}}'
    module = f'module "m" {{ source = "git::{origin.url}//module" }}\noutput "it" {{ value = module.m.it }}\n{leak}'
    origin.commit({"module/main.tf": 'output "it" { value = "private" }', "app/main.tf": module})
    auth = {key: {"name": "git", "key": key} for key in given}
    tofu_bench.workspace = {"git": {"url": origin.url, "dir": "app", "auth": auth}}
    tofu_bench.run()
    assert tofu_bench.outputs() == {"it": "private"}
