"""A folder of the workspace's image."""

import os
import shutil
from pathlib import Path

from ebbtide.agent.sources.tree import clear, files_in, replacing
from ebbtide.git.credentials import SourceError


def use(given: str, root: Path) -> Path:
    """The project's folder."""
    if not (folder := Path(given).resolve()).is_dir():
        raise SourceError(f"the workspace's image has no folder {given}")
    if root.resolve().is_relative_to(folder) or folder.is_relative_to(root.parent.resolve()):
        clear(root)
        return folder  # An init container put it in the pod's own volume.
    with replacing(root) as files:
        files.extend(_copy_project(folder, root))
    return root / folder.relative_to("/")


def _copy_project(folder: Path, root: Path) -> list[str]:
    """Copies the project, which may be read-only, and links what is around it so that `../modules` resolves."""
    made = []
    for parent, inner in zip(folder.parents, [folder, *folder.parents], strict=False):
        (copy := root / parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        for sibling in parent.iterdir() if os.access(parent, os.R_OK) else ():
            if sibling != inner and not os.path.lexists(copy / sibling.name):
                (copy / sibling.name).symlink_to(sibling)
                made.append(copy / sibling.name)
    (root / folder.relative_to("/")).mkdir(exist_ok=True)
    for path in files_in(folder):
        (copy := root / path.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)
        shutil.copy(path, copy, follow_symlinks=False)
        if not copy.is_symlink():
            copy.chmod(copy.stat().st_mode | 0o200)
        made.append(copy)
    return [str(path.relative_to(root)) for path in made]
