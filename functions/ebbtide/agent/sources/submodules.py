"""Where a repository's submodules come from, and with which credentials."""

import io
import posixpath
import re
from typing import NamedTuple

from ebbtide.git.credentials import Credentials
from ebbtide.git.urls import parse_url


class Origin(NamedTuple):
    url: str
    credentials: Credentials


def declared(gitmodules: bytes) -> dict[str, str]:
    """The URL of each by its path, but for those with `update = none`."""
    from dulwich.config import ConfigFile

    config = ConfigFile.from_file(io.BytesIO(gitmodules))
    sections = [dict(config.items(section)) for section in config.sections()]
    wanted = [each for each in sections if {b"path", b"url"} <= each.keys() and each.get(b"update") != b"none"]
    return {each[b"path"].decode().rstrip("/"): each[b"url"].decode() for each in wanted}


def origin_of(url: str, parent: Origin) -> Origin:
    """Credentials go only to the parent's server, which is reached in the parent's way. Raises BadInput."""
    ours = parse_url(parent.url)
    if url.startswith(("./", "../")):
        path = posixpath.normpath(posixpath.join(ours.path, url))
    else:
        theirs = parse_url(url := re.sub(r"(?i)^(https?://)[^/:@]*@", r"\1", url))  # A user name alone is no secret.
        if theirs.host.lower() != ours.host.lower() or (theirs.scheme == ours.scheme and theirs.port != ours.port):
            return Origin(url, Credentials())
        if theirs.scheme == ours.scheme or (parent.credentials == Credentials() and theirs.scheme != "ssh"):
            return Origin(url, parent.credentials)
        path = theirs.path
    if "://" not in parent.url:
        return Origin(
            f"{parent.url.removesuffix(ours.path)}{path if ours.path[0] == '/' else path.lstrip('/')}",
            parent.credentials,
        )
    start = ours.origin.replace("://", f"://{ours.user}@") if ours.user else ours.origin
    return Origin(f"{start}/{path.lstrip('/')}", parent.credentials)
