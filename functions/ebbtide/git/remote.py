"""Looking up and fetching revisions. No URL or ref ever reaches a command line here."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import urllib3
from dulwich import client as transports
from dulwich.errors import NotGitRepository
from dulwich.object_store import ObjectStoreGraphWalker
from dulwich.objects import ObjectID
from dulwich.repo import Repo

from ebbtide.common.errors import root_cause
from ebbtide.common.network import is_loopback
from ebbtide.git import github
from ebbtide.git.credentials import Credentials, SourceError
from ebbtide.git.packs import Pack
from ebbtide.git.urls import is_commit, parse_url
from ebbtide.kube.objects import Obj

# It warns of each server that cannot leave files out.
logging.getLogger("dulwich.client").setLevel(logging.ERROR)


class Remote:
    def __init__(self, url: str, credentials: Credentials, timeout: float) -> None:
        self._name, self._url, self._credentials, self._timeout = url, parse_url(url), credentials, timeout
        self._token: str | None = None

    def resolve(self, ref: str) -> str:
        """The commit that a branch or tag points at now."""
        return ref if is_commit(ref) else self.look_up(ref)[0]

    def look_up(self, ref: str) -> tuple[str, str]:
        """That commit, and the id of the ref's own object, which differs for an annotated tag."""
        full = [ref] if ref == "HEAD" or ref.startswith("refs/") else [f"refs/heads/{ref}", f"refs/tags/{ref}"]
        with self._session() as (client, path):
            listed = client.get_refs(path.encode(), ref_prefix=[name.encode() for name in full]).refs
        refs = {
            name.decode(errors="replace"): value.decode(errors="replace") for name, value in listed.items() if value
        }
        for name in full:
            if is_commit(commit := refs.get(name + "^{}") or refs.get(name, "")):
                return commit, refs.get(name, commit)
        raise SourceError(f"{self._name} has no branch or tag {ref}")

    def fetch(self, repo: Repo, commit: str, *, shallow: bool) -> None:
        wanted = ObjectID(commit.encode())
        # Not every server hands out a commit by its id, so the second attempt takes every ref with its history.
        with suppress(SourceError), self._session() as (client, path):
            client.fetch(path, repo, lambda refs, depth=None: [wanted], depth=1 if shallow else None)
        if wanted not in repo.object_store:
            with self._session() as (client, path):
                client.fetch(path, repo, ref_prefix=[b"refs/"])
        if wanted not in repo.object_store:
            raise SourceError(f"{self._name} has no commit {commit}")

    def fetch_trees(self, commit: str) -> tuple[bytes, dict[bytes, bytes]]:
        """Its folders alone, from a server that can leave files out. See `Pack.trees`."""
        wanted, pack, nothing = ObjectID(commit.encode()), Pack(), ObjectStoreGraphWalker([], lambda _: [])
        with self._session() as (client, path):
            options: Obj = {"depth": 1, "filter_spec": b"blob:none", "ref_prefix": [b"HEAD"]}
            client.fetch_pack(path, lambda refs, depth=None: [wanted], nothing, pack.add, **options)
            return pack.trees(commit)

    @contextmanager
    def _session(self) -> Iterator[tuple[transports.GitClient, str]]:
        url = self._url
        if self._credentials.github_app and not url.scheme.startswith("http"):
            raise SourceError("a GitHub App needs an https:// URL")
        try:
            if url.scheme == "git":
                yield transports.TCPGitClient(url.host, url.port, timeout=self._timeout), url.path
            elif url.scheme == "ssh":
                from ebbtide.git import ssh  # Slow to import, and most users never need it.

                with ssh.connect(url, self._credentials, self._timeout) as client:
                    yield client, url.path
            else:
                yield self._http(), url.path
        except SourceError:
            raise
        except NotGitRepository:
            raise SourceError(f"there is no repository at {self._name}, or the credentials do not open it") from None
        except transports.HTTPUnauthorized:
            if self._token:  # It may have been revoked.
                github.forget_tokens()
            raise SourceError(f"{self._name} refused the credentials, or wants some; see gitAuth") from None
        except Exception as error:  # A server can answer anything, and the parser's errors have no common base.
            cause = root_cause(error).replace(self._token, "[secret]") if self._token else root_cause(error)
            raise SourceError(f"cannot read {self._name}: {cause[:300]}") from None

    def _http(self) -> transports.GitClient:
        url, secret = self._url, self._credentials
        if secret.private_key and not secret.github_app:
            raise SourceError("an SSH key needs an ssh:// or USER@HOST:PATH URL")
        if (secret.password or secret.github_app) and url.scheme == "http" and not is_loopback(url.host):
            raise SourceError("credentials are not sent over plain http; use https")
        base = url.origin
        if secret.github_app:
            self._token = github.token(base, url.path, secret.github_app, secret.private_key or "", self._timeout)
            secret = Credentials("x-access-token", self._token)
        # Git sends UTF-8, and urllib3 encodes what it is given as Latin-1.
        username, password = (text and text.encode().decode("latin-1") for text in (secret.username, secret.password))
        client = transports.Urllib3HttpGitClient(base, username=username, password=password, timeout=self._timeout)
        # Each retry would get the whole timeout again.
        client.pool_manager.connection_pool_kw["retries"] = urllib3.Retry(3, connect=0, read=0)
        return client
