"""Puts a run's source in the work folder. What engines left beside it, such as dependencies or state, stays."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ebbtide.api.objects import Obj
from ebbtide.api.sources import check_folder, check_ref
from ebbtide.runtime.git.credentials import Credentials, SourceError

GIT_TIMEOUT = 120


def prepare(spec: Obj, workdir: Path, credentials: Credentials, program: Obj | None = None) -> Path:
    """The project's folder, for a Workspace with this spec. `program` is the Program that it names."""
    root, manifest = workdir / "source", workdir / "source.json"
    if git := spec.get("git"):
        project = root / check_folder(git.get("dir", ""))
        with _replacing(root, manifest) as files:
            _check_out(git, root, credentials, files)
        if not _is_inside(project, root):
            raise SourceError(f"the folder {git.get('dir')} leads outside the repository")
        if not project.is_dir():
            raise SourceError(f"the repository has no folder {git.get('dir')} at {git.get('ref') or 'HEAD'}")
        return project
    if local := spec.get("local"):
        if not (folder := Path(local["dir"]).resolve()).is_dir():
            raise SourceError(f"the workspace's image has no folder {local['dir']}")
        if root.resolve().is_relative_to(folder) or folder.is_relative_to(workdir.resolve()):
            return folder  # An init container put it in the pod's own volume.
        with _replacing(root, manifest) as files:
            files.extend(_mirror(folder, root))
        return root / folder.relative_to("/")
    if not (workdir / "workspace").is_dir():
        raise SourceError("there is no source: give projectRepo, or workspaceTemplate.spec.local")
    return workdir / "workspace"


@contextmanager
def _replacing(root: Path, manifest: Path) -> Iterator[list[str]]:
    """Removes the files of the last source. Local state is newer than any copy in a source, so it is kept."""
    root.mkdir(exist_ok=True)
    states = {path: path.read_bytes() for path in _files(root) if path.suffix == ".tfstate" and not path.is_symlink()}
    for name in json.loads(manifest.read_text()) if manifest.exists() else ():
        path = root / name
        if path not in states and _is_inside(path.parent, root):
            _remove(path, root)
    files: list[str] = []
    try:
        yield files
    finally:
        for path, state in states.items():
            if path.is_symlink():
                path.unlink()
            path.write_bytes(state)
        manifest.write_text(json.dumps(files))


def _is_inside(path: Path, root: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(root.resolve())  # `resolve` raises on a loop of links.


def _remove(path: Path, root: Path) -> None:
    if path.is_symlink() or path.is_file():
        path.unlink()
    while (path := path.parent) != root and path.is_dir() and not any(path.iterdir()):
        path.rmdir()


def _check_out(git: Obj, root: Path, credentials: Credentials, files: list[str]) -> None:
    """Adds to `files` before it writes them, so that a checkout which fails halfway is cleared away too."""
    # Imported here so that an agent which has run nothing stays small.
    from dulwich.index import build_index_from_tree, validate_path
    from dulwich.object_store import iter_tree_contents
    from dulwich.objects import Commit, ObjectID
    from dulwich.repo import Repo

    from ebbtide.runtime.git.remote import Remote

    remote = Remote(git["url"], credentials, GIT_TIMEOUT)
    commit = remote.resolve(check_ref(git.get("ref") or "HEAD"))
    head, wanted = root / ".git/HEAD", ObjectID(commit.encode())
    if (root / ".git/shallow").exists() and head.read_text().strip() != commit:
        shutil.rmtree(root / ".git")
    with Repo(str(root)) if head.exists() else Repo.init(str(root)) as repo:
        if wanted not in repo.object_store:
            remote.fetch(repo, commit, shallow=git.get("shallow", False))
        if not isinstance(found := repo[wanted], Commit):
            raise SourceError(f"{commit} is not a commit")
        try:
            paths = (entry.path for entry in iter_tree_contents(repo.object_store, found.tree))
            files.extend(os.fsdecode(path) for path in paths if path and validate_path(path))
            build_index_from_tree(str(root), repo.index_path(), repo.object_store, found.tree)
        except Exception as error:  # Among them, a path that would leave the checkout.
            raise SourceError(f"cannot check out {commit}: {type(error).__name__}: {error}") from error
        head.write_text(f"{commit}\n")
        (root / ".git/refs/heads/fetched").write_text(f"{commit}\n")  # Tells the next fetch what we have.


def _mirror(folder: Path, root: Path) -> list[str]:
    """Copies the project, which may be read-only, and links what is around it so that `../modules` resolves."""
    made = []
    for parent, inner in zip(folder.parents, [folder, *folder.parents], strict=False):
        (copy := root / parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        for sibling in parent.iterdir() if os.access(parent, os.R_OK) else ():
            if sibling != inner and not os.path.lexists(copy / sibling.name):
                (copy / sibling.name).symlink_to(sibling)
                made.append(copy / sibling.name)
    (root / folder.relative_to("/")).mkdir(exist_ok=True)
    for path in _files(folder):
        (copy := root / path.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)
        shutil.copy(path, copy, follow_symlinks=False)
        if not copy.is_symlink():
            copy.chmod(copy.stat().st_mode | 0o200)
        made.append(copy)
    return [str(path.relative_to(root)) for path in made]


def _files(folder: Path) -> Iterator[Path]:
    """Files and links, without following links or entering the data folders of git and OpenTofu."""
    for path in folder.iterdir():
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir() and path.name not in (".git", ".terraform"):
            yield from _files(path)
