"""Runs an engine's commands: never through a shell, always into the log, and stopped politely."""

import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ebbtide.agent.run.failure import RunFailed
from ebbtide.agent.run.interrupt import Interrupt
from ebbtide.agent.run.log import RunLog
from ebbtide.common import logs
from ebbtide.kube.errors import ApiError
from ebbtide.resources.update import runs

SAVE_LOG_EVERY = 2
# After a deadline or a cancel, the time that an engine gets to save its state before it is killed.
GRACE_SECONDS = 120
MAX_CAPTURE = 16 * 2**20
MAX_STATE = 2**30
_MAX_MESSAGE = 1000
#: Called again and again while a command runs, and once after it, with the id of its process.
Watch = Callable[[int], None]


def _ignore(pid: int) -> None:
    """Most commands need no watching."""


def _gist(output: str) -> str:
    """The start of the engine's last error, or else the end of what a Pulumi program or another command said."""
    if (start := max(output.rfind("\nError: "), output.rfind("\nerror: "))) >= 0:
        return " ".join(output[start:].split())[:_MAX_MESSAGE]
    return " ".join(output.rpartition("\nDiagnostics:\n")[2].split())[-_MAX_MESSAGE:]


class CommandFailed(RunFailed):
    def __init__(self, command: str, code: int, output: str) -> None:
        ending = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
        super().__init__(runs.FAILED, f"{command} {ending}: {_gist(output)}")
        self.code, self.output = code, output


@dataclass
class Commands:
    folder: Path
    env: dict[str, str]
    log: RunLog
    interrupt: Interrupt
    deadline: float | None = None
    _saved_at: float = 0

    def run(self, *argv: str, stdin: str = "", quiet: bool = False, watch: Watch = _ignore) -> str:
        """Returns what the command added to the log. With `quiet`, the log does not show its arguments."""
        return self._run(argv, stdin, None, quiet, watch)

    def follow(self, *argv: str, file: Path, read: Callable[[bytes], None], watch: Watch) -> str:
        """Standard output is added to `file`, where it outlasts a kill, and goes from there line by line to `read`."""
        with file.open("ab") as stdout, file.open("rb") as lines:
            lines.seek(0, os.SEEK_END)

            def catch_up(pid: int) -> None:
                while (line := lines.readline()).endswith(b"\n"):
                    read(line)
                lines.seek(-len(line), os.SEEK_CUR)
                watch(pid)

            return self._run(argv, "", stdout, False, catch_up)

    @contextmanager
    def finishing(self) -> Iterator[None]:
        """For the commands that secure the state, which must run even after the run was told to stop."""
        before = self.interrupt, self.deadline
        self.interrupt, self.deadline = Interrupt(), time.monotonic() + GRACE_SECONDS
        try:
            yield
        finally:
            self.interrupt, self.deadline = before

    def capture(self, *argv: str, limit: int = MAX_CAPTURE) -> str:
        """Returns standard output, which stays out of the log."""
        with tempfile.TemporaryFile() as stdout:
            self._run(argv, "", stdout, False, _ignore)
            if os.fstat(stdout.fileno()).st_size > limit:
                raise RunFailed(runs.FAILED, f"{' '.join(argv[:3])} printed more than {limit >> 20} MiB")
            stdout.seek(0)
            return stdout.read().decode()

    def _run(self, argv: tuple[str, ...], stdin: str, stdout: IO[bytes] | None, quiet: bool, watch: Watch) -> str:
        if reason := self._reason_to_stop():
            raise reason
        self.log.say(f"$ {' '.join(argv[:3] if quiet else argv)}")
        start, (reader, writer) = self.log.position, os.pipe()
        with tempfile.TemporaryFile() as given, os.fdopen(reader, "rb", buffering=0) as output:
            given.write(stdin.encode(errors="surrogateescape"))
            given.seek(0)
            try:
                process = subprocess.Popen(
                    argv,
                    cwd=self.folder,
                    env=self.env,
                    stdin=given,
                    stdout=stdout or writer,
                    stderr=writer,
                    process_group=0,
                )
            except FileNotFoundError:
                raise RunFailed(runs.FAILED, f"{argv[0]} is not on the PATH of the workspace's image") from None
            finally:
                os.close(writer)
            stopped = self._attend(process, output, watch)
        self.log.end_line()
        watch(process.pid)
        if process.returncode:
            raise stopped or CommandFailed(" ".join(argv[:2]), process.returncode, "\n" + self.log.since(start))
        return self.log.since(start)

    def _attend(self, process: subprocess.Popen[bytes], output: IO[bytes], watch: Watch) -> RunFailed | None:
        """Waits for the process, not for the end of its output: an orphan may hold the pipe for ever."""
        stopped, kill_at = None, float("inf")
        while process.poll() is None:
            watch(process.pid)
            if not self._copy(output, 0.1):
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.01)
            if stopped is None and (stopped := self._reason_to_stop()):
                process.send_signal(signal.SIGINT)  # Once, and to the engine alone. A second would abandon its state.
                kill_at = kill_at if stopped.reason == runs.ABORTED else time.monotonic() + GRACE_SECONDS
            if time.monotonic() > kill_at:
                process.kill()
            self._save_log()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        for _ in range(64):  # Bounded, since a daemon that left the group may go on writing.
            if not self._copy(output, 0):
                break
        return stopped

    def _copy(self, output: IO[bytes], wait: float) -> bool:
        chunk = output.read(65536) if select.select([output], [], [], wait)[0] else b""
        self.log.write(chunk)
        return bool(chunk)

    def _save_log(self) -> None:
        if time.monotonic() - self._saved_at > SAVE_LOG_EVERY:
            try:
                self.log.save()
            except ApiError as error:
                logs.failure("could not save the log", error)
            self._saved_at = time.monotonic()

    def is_stopping(self) -> bool:
        return self._reason_to_stop() is not None

    def _reason_to_stop(self) -> RunFailed | None:
        if self.interrupt.is_set():
            return self.interrupt.failure()
        if self.deadline is not None and time.monotonic() > self.deadline:
            return RunFailed(runs.DEADLINE_EXCEEDED, "The run passed its deadline, and was stopped.")
        return None
