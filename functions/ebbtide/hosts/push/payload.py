"""What a push is about."""

from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import unquote_to_bytes

from ebbtide.common.documents import parse_json
from ebbtide.common.errors import BadInput
from ebbtide.git.urls import branch_key
from ebbtide.kube.objects import dig

_FORM_FIELD = b"payload="
_GITHUB_URLS = ("clone_url", "ssh_url", "git_url", "html_url")
_GITLAB_URLS = ("git_http_url", "git_ssh_url", "web_url")


def branch_keys(headers: Mapping[str, str], body: bytes) -> list[str]:
    """Those of the branch or tag that moved, or was deleted. There is none for any other event."""
    if headers.get("x-github-event", "push") != "push":
        return []
    if body.startswith(_FORM_FIELD):
        body = unquote_to_bytes(body.removeprefix(_FORM_FIELD).partition(b"&")[0].replace(b"+", b" "))
    push = parse_json(body)
    if "x-github-event" in headers:
        return _keys(dig(push, "ref"), dig(push, "repository"), _GITHUB_URLS)
    if "x-gitlab-event" not in headers:
        raise BadInput("there is no X-GitHub-Event or X-Gitlab-Event header")
    is_push = dig(push, "object_kind") in ("push", "tag_push")
    return _keys(dig(push, "ref"), dig(push, "project"), _GITLAB_URLS) if is_push else []


def _keys(ref: object, repository: object, fields: tuple[str, ...]) -> list[str]:
    if not (isinstance(ref, str) and ref.startswith("refs/")):
        raise BadInput("the push has no ref such as refs/heads/main")
    refs = [ref, "HEAD"] if ref == f"refs/heads/{dig(repository, 'default_branch')}" else [ref]
    keys: set[str] = set()
    for url in (dig(repository, field) for field in fields):
        with suppress(BadInput):  # No Stack can have such a URL.
            keys.update(branch_key(url, each) for each in refs if isinstance(url, str))
    if not keys:
        raise BadInput(f"the push has no repository URL in any of {', '.join(fields)}")
    return sorted(keys)
