"""Lets the git that fetches a project's modules sign in as its source did, and only to the same server."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from ebbtide.agent.run.log import RunLog
from ebbtide.agent.sources.git import TIMEOUT
from ebbtide.agent.sources.spec import GitSource, Source
from ebbtide.git.credentials import Credentials
from ebbtide.git.urls import GitUrl, parse_url


def git_environment(
    source: Source | None, credentials: Credentials, env: Mapping[str, str], log: RunLog, private: Path
) -> dict[str, str]:
    """It adds to what `env` and the image have set up. The credentials go into files in the folder `private`."""
    if not isinstance(source, GitSource) or credentials == Credentials():
        return {}
    url = parse_url(source.url)
    if url.scheme == "ssh":
        return {} if _has_own_ssh(env) else _ssh(credentials, private)
    return _http(url, credentials, private, env, log) if url.scheme.startswith("http") else {}


def _http(url: GitUrl, credentials: Credentials, private: Path, env: Mapping[str, str], log: RunLog) -> dict[str, str]:
    username, password = credentials.username or "", credentials.password or ""
    if credentials.github_app:
        from ebbtide.git import github  # Slow to import.

        username = "x-access-token"
        log.hide(
            [password := github.token(url.origin, "", credentials.github_app, credentials.private_key or "", TIMEOUT)]
        )
    login = f"://{quote(username, safe='')}:{quote(password, safe='')}@"
    (store := private / "git-credentials").write_text(url.origin.replace("://", login) + "\n")
    place = int(env.get("GIT_CONFIG_COUNT") or 0)
    return {
        "GIT_CONFIG_COUNT": str(place + 1),
        f"GIT_CONFIG_KEY_{place}": f"credential.{url.origin}.helper",
        f"GIT_CONFIG_VALUE_{place}": f"store --file={shlex.quote(str(store))}",
    }


def _has_own_ssh(env: Mapping[str, str]) -> bool:
    """Naming our key would turn theirs off."""
    folder = Path(env.get("HOME", "/")) / ".ssh"
    return "GIT_SSH_COMMAND" in env or "GIT_SSH" in env or any(folder.glob("id_*")) or any(folder.glob("config"))


def _ssh(credentials: Credentials, private: Path) -> dict[str, str]:
    key, hosts, ask = private / "ssh-key", private / "known_hosts", private / "ssh-passphrase"
    key.touch(0o600)
    key.write_text(credentials.key_file)
    hosts.write_text("\n".join(credentials.known_hosts.splitlines()) + "\n")
    ask.touch(0o700)
    # ssh also asks this program for a server's password, which must not get the passphrase.
    ask.write_text(
        f"#!/bin/sh\ncase $1 in 'Enter passphrase'*) printf %s {shlex.quote(credentials.password or '')};; esac\n"
    )
    command = ["ssh", "-i", str(key), "-o", f'UserKnownHostsFile=~/.ssh/known_hosts "{hosts}"']
    return {"GIT_SSH_COMMAND": shlex.join(command), "SSH_ASKPASS": str(ask), "SSH_ASKPASS_REQUIRE": "force"}
