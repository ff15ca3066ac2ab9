"""The example projects as a git repository on loopback, and the example Stacks pointed at it."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any

from dulwich import porcelain
from dulwich.repo import Repo
from dulwich.server import DictBackend, TCPGitServer

_PLACEHOLDER = "git://127.0.0.1/examples"
_AUTHOR = b"Ebbtide <demo@ebbtide.invalid>"


@contextmanager
def served(folder: Path) -> Iterator[Path]:
    """Gives a folder with a copy of the examples. Commits to its branch `main` are served at once."""
    with resources.as_file(resources.files("ebbtide_examples") / "README.md") as readme:
        shutil.copytree(readme.parent, folder, ignore=shutil.ignore_patterns("__pycache__"))
    with Repo.init(str(folder), default_branch=b"main") as repo:
        porcelain.add(repo, [path for pattern in ("**/*.tf", "**/*.tfvars") for path in folder.glob(pattern)])
        repo.get_worktree().commit(b"Add the examples", _AUTHOR, _AUTHOR, no_verify=True, sign=False)
        repositories: dict[bytes, Any] = {b"/examples": repo}
        with TCPGitServer(DictBackend(repositories), "127.0.0.1", 0) as server:
            del server.handlers[b"git-receive-pack"]  # A push would let any local user run code as us.
            url = f"git://127.0.0.1:{server.server_address[1]}/examples"
            for manifest in folder.glob("*/*.yaml"):
                manifest.write_text(manifest.read_text().replace(_PLACEHOLDER, url))
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield folder
            finally:
                server.shutdown()
