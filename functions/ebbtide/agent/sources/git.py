"""A commit of a git repository."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from ebbtide.agent.sources.spec import GitSource
from ebbtide.git.credentials import Credentials, SourceError
from ebbtide.git.urls import check_ref

TIMEOUT = 120


def check_out(source: GitSource, root: Path, credentials: Credentials, files: list[str]) -> None:
    """Adds to `files` before it writes them, so that a checkout which fails halfway is cleared away too."""
    # Imported here so that an agent which has run nothing stays small.
    from dulwich.index import build_index_from_tree, validate_path
    from dulwich.object_store import iter_tree_contents, peel_sha
    from dulwich.objects import S_ISGITLINK, Commit, ObjectID
    from dulwich.repo import Repo

    from ebbtide.git.remote import Remote

    remote = Remote(source.url, credentials, TIMEOUT)
    commit = remote.resolve(check_ref(source.ref))
    head, wanted = root / ".git/HEAD", ObjectID(commit.encode())
    if (root / ".git/shallow").exists() and head.read_text().strip() != commit:
        shutil.rmtree(root / ".git")
    with Repo(str(root)) if head.exists() else Repo.init(str(root)) as repo:
        if wanted not in repo.object_store:
            remote.fetch(repo, commit, shallow=source.shallow)
        if not isinstance(found := peel_sha(repo.object_store, wanted)[1], Commit):
            raise SourceError(f"{commit} is not a commit")
        try:
            entries = iter_tree_contents(repo.object_store, found.tree)
            modes = {os.fsdecode(each.path): each.mode for each in entries if each.path and validate_path(each.path)}
            files.extend(modes)
            build_index_from_tree(str(root), repo.index_path(), repo.object_store, found.tree)
        except Exception as error:  # Among them, a path that would leave the checkout.
            raise SourceError(f"cannot check out {commit}: {type(error).__name__}: {error}") from error
        # OpenTofu would take a submodule's empty folder for a module with no resources, and destroy what it had.
        for name in (name for name, mode in modes.items() if S_ISGITLINK(mode)):
            with suppress(OSError):
                (root / name).rmdir()
        head.write_bytes(found.id + b"\n")
        (root / ".git/refs/heads/fetched").write_bytes(found.id + b"\n")  # Tells the next fetch what we have.
