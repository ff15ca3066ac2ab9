"""Starting processes that cannot be left behind, and finding those of a pod."""

import ctypes
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_PR_SET_PDEATHSIG = 1


def start(
    argv: Sequence[str | Path], log: Path, env: Mapping[str, str], *, outlives_us: bool = False
) -> subprocess.Popen[bytes]:
    """Runs in the log's folder, and in its own session so that Ctrl-C reaches only us.

    Unless it `outlives_us`, the kernel kills it when the calling thread ends, even by SIGKILL.
    """
    prctl = ctypes.CDLL(None).prctl
    with log.open("ab") as output:
        return subprocess.Popen(
            argv,
            cwd=log.parent,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=None if outlives_us else lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),  # noqa: PLW1509
        )


def has_variable(pid: int, variable: str) -> bool:
    """Unlike a process id alone, a variable cannot come to mean a stranger's process."""
    try:
        return variable.encode() in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
    except OSError:
        return False


def with_variable(variable: str) -> list[int]:
    pids = (int(path.name) for path in Path("/proc").iterdir() if path.name.isdecimal())
    return [pid for pid in pids if has_variable(pid, variable)]


def send(pid: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, number)
