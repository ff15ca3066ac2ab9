"""Nothing that a user or an event names can become an option, a command or another path."""

import posixpath
from contextlib import suppress
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.common.errors import BadInput
from ebbtide.git import urls
from ebbtide.kube.kinds import POD
from ebbtide.resources.kinds import STACK

tricky = st.lists(st.sampled_from(["a", "a", "0", "-", ".", "..", "/", "%2f", "?", "#", "\n"]), max_size=4).map("".join)
HOSTILE = {
    urls.check_url: [
        *["--upload-pack=id", "ext::sh -c id", "file:///etc", "/srv/repo", "../repo", "ftp://h/r", "https://h/a\nb"],
        *["ssh://-oProxyCommand=id/r", "ssh://-u@h/r", "h:-r", "h:%2Dr", "h:r;id", "h:$(id)", "git://h/r%00host=x"],
        *["ssh://h:0/r", "ssh://h:65536/r", "https://h/r?x=1", "https://h/" + "a" * 2000],
    ],
    urls.check_ref: [
        *["", "-b", "--upload-pack=id", "a..b", "a b", "a\n", "a:b", "a~1", "a^", "a*", "a@{1}", "a\\b", "/a", "a/"],
        *["a//b", ".a", "a/.b", "a.", "a.lock", "a.lock/b", "a" * 256],
    ],
    urls.check_folder: ["..", "../a", "a/../..", "/../etc", ".git", "a/.git/hooks", "a\0", "a\nb"],
    urls.check_commit: ["abc1234", "main", "g" * 40, "a" * 41],
}


@pytest.mark.parametrize(("check", "text"), [(check, text) for check in HOSTILE for text in HOSTILE[check]])
def test_a_hostile_url_ref_folder_or_commit_is_refused(check, text):
    with pytest.raises(BadInput):
        check(text)


@pytest.mark.parametrize("url", ["https://me:hunter2@h/r", "https://hunter2@h/r", "ssh://me:hunter2@h/r", "hunter2 x"])
def test_the_refusal_of_a_url_never_repeats_its_password(url):
    with pytest.raises(BadInput) as refusal:
        urls.check_url(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (" HTTPS://git.example/a%20b/r.git\n", ("https", None, "git.example", None, "/a%20b/r.git")),
        ("ssh://git@[::1]:2222/~me/r", ("ssh", "git", "::1", 2222, "/~me/r")),
        ("git@git.example:org/r.git", ("ssh", "git", "git.example", None, "org/r.git")),
        ("git://127.0.0.1:9418/r", ("git", None, "127.0.0.1", 9418, "/r")),
    ],
)
def test_the_usual_forms_of_repository_url_are_understood(text, parts):
    assert urls.parse_url(text) == parts


@pytest.mark.parametrize("ref", ["main", "refs/tags/v1.2.3", "feature/größe-2", "a.locked"])
def test_a_ref_that_git_allows_is_accepted(ref):
    assert urls.check_ref(ref) == ref


@given(tricky)
def test_no_accepted_folder_leaves_the_checkout(text):
    with suppress(BadInput):
        assert (posixpath.normpath(posixpath.join("/top", urls.check_folder(text))) + "/").startswith("/top/")


def test_api_paths_follow_the_group_and_the_namespace():
    assert STACK.ref("team", "a.b-c").path == "/apis/pulumi.com/v1/namespaces/team/stacks/a.b-c"
    assert POD.path() == "/api/v1/pods"


@pytest.mark.parametrize("name", ["", "..", "a/status", "a?watch=1", "a%2Fb", "a\n", "A", "-a", "a.-b", "a" * 254])
def test_a_name_that_kubernetes_would_refuse_makes_no_path(name):
    with pytest.raises(BadInput, match="not a valid name"):
        STACK.ref("team", name)


@given(tricky.filter(bool))
def test_no_accepted_name_or_namespace_changes_the_number_of_path_segments(text):
    for namespace, name in [(text, "app"), ("team", text)]:
        with suppress(BadInput):
            path = STACK.ref(namespace, name).path
            assert path.count("/") == 7
            assert path == quote(posixpath.normpath(path))
