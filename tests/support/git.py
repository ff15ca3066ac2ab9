"""Repositories made and served by the real git."""

import os
import socket
import subprocess
from contextlib import contextmanager, suppress

from ebbtide.dev.cluster import free_port
from tests.support.waiting import until

ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_SYSTEM": os.devnull,
    **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "Tests"),
    **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "tests@ebbtide.invalid"),
}


class Repository:
    def __init__(self, folder, url=""):
        self.folder, self.url = folder, url
        folder.mkdir(parents=True)
        self.git("init", "--initial-branch=main")

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.folder, env=ENV, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def commit(self, files):
        """Writes each file, or removes it where its text is None, and returns the commit's id."""
        for name, text in files.items():
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=Change")
        return self.git("rev-parse", "HEAD")


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextmanager
def daemon(root):
    """Gives a function that makes a repository under `root`, served over git://."""
    port = free_port()
    programs = subprocess.check_output(["git", "--exec-path"], text=True).strip()
    argv = [f"{programs}/git-daemon", "--listen=127.0.0.1", f"--port={port}", f"--base-path={root}", "--export-all"]
    with subprocess.Popen(argv, env=ENV, stderr=subprocess.DEVNULL) as process:
        try:
            until(lambda: is_listening(port))
            yield lambda name: Repository(root / name, f"git://127.0.0.1:{port}/{name}")
        finally:
            process.kill()
