"""Checks on repository URLs, refs and folders. Whatever passes is plain data to the code that fetches."""

import re
from ipaddress import IPv6Address
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from ebbtide.common.errors import BadInput
from ebbtide.kube.objects import digest

_MAX_URL = 2000
_HOST = r"(?P<host>[A-Za-z0-9][-A-Za-z0-9._]*|\[[0-9A-Fa-f:]+\])"
_USER = r"(?:(?P<user>\w[-\w.]*)@)?"
_PATH = r"[-\w.~/%+@=,]+"
_URL = re.compile(rf"(?P<scheme>(?i:https?|ssh|git))://{_USER}{_HOST}(?::(?P<port>[0-9]{{1,5}}))?(?P<path>/{_PATH})")
_SCP_LIKE = re.compile(rf"{_USER}{_HOST}:(?P<path>(?!-|//){_PATH})")
# The last is USER:PASSWORD@HOST/PATH with no scheme, which would otherwise pass for HOST:PATH.
_CREDENTIALS = re.compile(r"(?i)(https?|git)://[^/]*@|\w+://[^/:]*:[^/]*@|[^/:@]*:[^/@]*@")
_BAD_REF = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock(/|$)")


class GitUrl(NamedTuple):
    scheme: str
    user: str | None
    host: str
    port: int | None
    path: str

    @property
    def origin(self) -> str:
        """Without the user."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}{f':{self.port}' if self.port else ''}"


def parse_url(text: str) -> GitUrl:
    """The message never repeats the URL, which may hold a password."""
    text = text.strip()
    if _CREDENTIALS.match(text):
        raise BadInput("credentials do not belong in the URL; put them in a Secret and name it in gitAuth")
    if len(text) > _MAX_URL:
        raise BadInput(f"the URL is longer than {_MAX_URL:,} characters")
    if not (match := _URL.fullmatch(text) or _SCP_LIKE.fullmatch(text)):
        raise BadInput(
            "not a repository URL; use https://HOST/PATH, ssh://HOST/PATH, USER@HOST:PATH or git://HOST/PATH"
        )
    parts = match.groupdict()
    scheme, port = parts.get("scheme", "ssh").lower(), int(parts["port"]) if parts.get("port") else None
    path = parts["path"] if scheme.startswith("http") else unquote(parts["path"])
    if not path.isprintable() or path.startswith("-") or (port is not None and not 0 < port < 65536):
        raise BadInput("the URL's port or path is not valid")
    if parts["host"].startswith("["):
        try:
            IPv6Address(parts["host"].strip("[]"))
        except ValueError:
            raise BadInput("the URL's host is in brackets, but is not an IPv6 address") from None
    return GitUrl(scheme, parts["user"], parts["host"].strip("[]"), port, path)


def branch_key(url: str, ref: str) -> str:
    """The same for every way to spell a repository and one of its branches or tags. It fits a label."""
    found = parse_url(url)
    path = unquote(found.path).strip("/").lower().removesuffix(".git")
    return digest(found.host.lower(), path, re.sub("^refs/(heads|tags)/", "", ref or "HEAD"), length=32)


def is_commit(ref: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{40}", ref) is not None


def check_url(text: str) -> str:
    parse_url(text)
    return text.strip()


def check_commit(text: str) -> str:
    if not is_commit(commit := text.strip().lower()):
        raise BadInput("must be a full commit id of 40 hexadecimal digits")
    return commit


def check_ref(text: str) -> str:
    if not 0 < len(text) <= 255 or _BAD_REF.search(text):
        raise BadInput(f"{text[:80]!r} is not a valid name for a branch or tag")
    return text


def check_folder(text: str) -> str:
    """A leading slash means the repository's root, as it does for the Pulumi operator."""
    folder = PurePosixPath(text.lstrip("/"))
    if {"..", ".git"} & set(folder.parts) or not text.isprintable():
        raise BadInput(f"{text[:80]!r} must be a folder inside the repository")
    return str(folder)
