"""Has a worker do a run, measures it, and tells when it ended for lack of memory."""

import os
import select
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ebbtide.agent.process import cgroup
from ebbtide.agent.process.meter import Meter
from ebbtide.agent.process.pipe import REQUEST_FORM, RESULT_FORM
from ebbtide.agent.run.interrupt import CANCEL_SIGNAL, Interrupt
from ebbtide.agent.run.result import Result
from ebbtide.pods import oom
from ebbtide.resources.update import runs
from ebbtide.resources.update.records import Usage
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView

_TICK_SECONDS = 0.05


@dataclass(frozen=True)
class Supervisor:
    worker: list[str]
    #: Otherwise the cgroup counts other processes too.
    in_container: bool
    termination_log: Path = Path("/dev/termination-log")

    def run(self, workspace: WorkspaceView, update: UpdateView, interrupt: Interrupt) -> Result:
        began, first = time.monotonic(), cgroup.read() if self.in_container else None
        meter = Meter(began, first) if first else None
        try:
            process = subprocess.Popen(
                self.worker, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ, start_new_session=True
            )
        except OSError as error:
            return Result(runs.FAILED, f"The agent could not start the run: {error}")
        with process:
            answer = self._attend(process, REQUEST_FORM.encode((workspace.raw, update.raw)).encode(), meter, interrupt)
            _, status, spent = os.wait4(process.pid, 0)
            process.returncode = code = os.waitstatus_to_exitcode(status)
        if code:
            _kill_session(process.pid)  # Or the engine would go on beside the next run.
        result = _lost(code, interrupt) if code else RESULT_FORM.decode(answer)
        if meter:
            self._sample(meter)
            starved = meter.saw_oom_kill and (code or result.reason == runs.FAILED)
            usage, result = meter.usage(), _blame_memory(result, meter.last.limit) if starved else result
        else:
            cores = (spent.ru_utime + spent.ru_stime) / (time.monotonic() - began)
            usage = Usage(spent.ru_maxrss * 1024, round(cores * 1000))
        return replace(result, conditions=[*result.conditions, usage.condition()])

    def _attend(
        self, process: subprocess.Popen[bytes], request: bytes, meter: Meter | None, interrupt: Interrupt
    ) -> bytes:
        assert process.stdin
        assert process.stdout
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(request)
        told = False
        if meter:
            self._set_termination_message("")  # That of an earlier run.
        while not select.select([process.stdout], [], [], _TICK_SECONDS)[0]:
            if meter:
                self._sample(meter)
            if interrupt.is_set() and not told:
                os.kill(process.pid, CANCEL_SIGNAL if interrupt.is_cancelled else signal.SIGTERM)
                told = True
        return process.stdout.read()

    def _sample(self, meter: Meter) -> None:
        if reading := cgroup.read():
            was_running_out = meter.is_running_out
            meter.add(time.monotonic(), reading)
            if meter.is_running_out or was_running_out:
                self._set_termination_message(oom.LAST_WORDS if meter.is_running_out else "")

    def _set_termination_message(self, message: str) -> None:
        """In place, so that there is no moment at which a kill would find the file empty."""
        with suppress(OSError), self.termination_log.open("r+") as file:
            file.write(message)
            file.truncate()


def _lost(code: int, interrupt: Interrupt) -> Result:
    if interrupt.is_set():
        return Result(interrupt.failure().reason, str(interrupt.failure()))
    how = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
    return Result(runs.ABORTED, f"The agent's process for the run {how}.")


def _blame_memory(result: Result, limit: int | None) -> Result:
    cause = oom.explain("A process of the run", f"{limit >> 20}Mi" if limit else None)
    return replace(result, reason=runs.OUT_OF_MEMORY, message=f"{cause} {result.message}")


def _kill_session(session: int) -> None:
    """Twice, for what was forked meanwhile."""
    for _ in range(2):
        for pid in (int(path.name) for path in Path("/proc").iterdir() if path.name.isdecimal()):
            with suppress(OSError):
                if os.getsid(pid) == session:
                    os.kill(pid, signal.SIGKILL)
