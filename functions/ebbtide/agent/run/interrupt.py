"""The request that a run should stop."""

import signal
import threading

from ebbtide.agent.run.failure import RunFailed
from ebbtide.resources.update import runs

#: How the agent passes on a person's request to its worker. SIGTERM says that the pod is being stopped.
CANCEL_SIGNAL = signal.SIGUSR2


class Interrupt(threading.Event):
    is_cancelled = False

    def cancel(self) -> None:
        self.is_cancelled = True
        self.set()

    def failure(self) -> RunFailed:
        if self.is_cancelled:
            return RunFailed(runs.CANCELLED, "The run was cancelled.")
        return RunFailed(runs.ABORTED, "The workspace's pod was stopped during the run.")
