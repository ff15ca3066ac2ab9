"""A commit of a git repository, with its submodules. Dulwich is imported late, so that an idle agent stays small."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ebbtide.agent.sources import submodules, tree
from ebbtide.agent.sources.spec import GitSource
from ebbtide.agent.sources.submodules import Origin
from ebbtide.git.credentials import Credentials, SourceError
from ebbtide.git.urls import check_ref
from ebbtide.kube.objects import digest

TIMEOUT = 120
_MAX_SUBMODULES = 100


def check_out(source: GitSource, root: Path, credentials: Credentials, files: list[str]) -> dict[str, str]:
    """Returns, by their paths, why submodules could not be had.

    It adds to `files` before it writes them, so that a checkout which fails halfway is cleared away too.
    """
    checkout = _Checkout(root, source.shallow, files)
    checkout.add(Origin(source.url, credentials), check_ref(source.ref), root, root)
    return checkout.lacking


def digest_at_head(root: Path, paths: list[str], globs: list[str]) -> tuple[str, str]:
    """The commit that is checked out, and the digest of these files in it."""
    from dulwich.objects import Commit, ObjectID
    from dulwich.repo import Repo

    from ebbtide.git.tree import Tree

    with Repo(str(root)) as repo:
        head = Commit.from_string(repo[repo.head()].as_raw_string())
        found = Tree(head.tree, lambda id_: repo[ObjectID(id_)].as_raw_string())
        return head.id.decode(), found.digest(paths, globs)


@dataclass
class _Checkout:
    root: Path
    is_shallow: bool
    files: list[str]
    lacking: dict[str, str] = field(default_factory=dict)
    _submodules: int = 0

    def add(self, origin: Origin, ref: str, folder: Path, history: Path) -> None:
        """Puts the files into `folder`, and keeps what was fetched in `history`."""
        links = self._write(origin, ref, folder, history)
        # OpenTofu would take a submodule's empty folder for a module with no resources, and destroy what it had.
        for name in links:
            with suppress(OSError):
                (folder / name).rmdir()
        listing = folder / ".gitmodules"
        try:
            urls = submodules.declared(listing.read_bytes()) if links and listing.is_file() else {}
        except ValueError:
            urls = {}
            self.lacking |= {str((folder / name).relative_to(self.root)): ".gitmodules is not valid" for name in links}
        for name in sorted(links.keys() & urls):
            self._add_submodule(urls[name], origin, links[name], folder / name)

    def _add_submodule(self, url: str, parent: Origin, commit: str, folder: Path) -> None:
        self._submodules += 1
        try:
            if self._submodules > _MAX_SUBMODULES:
                raise SourceError(f"there are more than {_MAX_SUBMODULES} submodules")
            if not tree.is_inside(folder, self.root):
                raise SourceError("it lies behind a link")
            origin = submodules.origin_of(url, parent)
            (history := self.root.with_name("submodules") / digest(origin.url)).mkdir(parents=True, exist_ok=True)
            self.add(origin, commit, folder, history)
        except (SourceError, ValueError) as error:
            self.lacking[str(folder.relative_to(self.root))] = str(error)

    def _write(self, origin: Origin, ref: str, folder: Path, history: Path) -> dict[str, str]:
        """Returns the commit of each submodule, by its path."""
        from dulwich.index import build_index_from_tree, validate_path
        from dulwich.object_store import iter_tree_contents, peel_sha
        from dulwich.objects import S_ISGITLINK, Commit, ObjectID
        from dulwich.repo import Repo

        from ebbtide.git.remote import Remote

        remote = Remote(*origin, TIMEOUT)
        commit, head = remote.resolve(ref), history / ".git/HEAD"
        wanted = ObjectID(commit.encode())
        if (history / ".git/shallow").exists() and head.read_text().strip() != commit:
            shutil.rmtree(history / ".git")
        with Repo(str(history)) if head.exists() else Repo.init(str(history)) as repo:
            if wanted not in repo.object_store:
                remote.fetch(repo, commit, shallow=self.is_shallow)
            if not isinstance(found := peel_sha(repo.object_store, wanted)[1], Commit):
                raise SourceError(f"{commit} is not a commit")
            try:
                contents = iter_tree_contents(repo.object_store, found.tree)
                entries = {os.fsdecode(each.path): each for each in contents if each.path and validate_path(each.path)}
                self.files.extend(str((folder / name).relative_to(self.root)) for name in entries)
                build_index_from_tree(str(folder), repo.index_path(), repo.object_store, found.tree)
            except Exception as error:  # Among them, a path that would leave the checkout.
                raise SourceError(f"cannot check out {commit}: {type(error).__name__}: {error}") from error
            head.write_bytes(found.id + b"\n")
            (history / ".git/refs/heads/fetched").write_bytes(found.id + b"\n")  # Tells the next fetch what we have.
        return {name: each.sha.decode() for name, each in entries.items() if S_ISGITLINK(each.mode)}
