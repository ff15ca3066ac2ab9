"""The user's folders for what we keep between commands."""

import os
from pathlib import Path


def state_folder() -> Path:
    return _private(Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"))


def cache_folder() -> Path:
    return _private(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"))


def _private(parent: Path) -> Path:
    folder = parent.absolute() / "ebbtide"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
