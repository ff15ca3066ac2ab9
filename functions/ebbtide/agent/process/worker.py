"""The process that does one run. Its libraries and buffers go with it."""

import ctypes
import os
import signal
import sys
import tempfile
from pathlib import Path

from ebbtide.agent.execute import execute
from ebbtide.agent.process import soft_limit
from ebbtide.agent.process.pipe import REQUEST_FORM, RESULT_FORM
from ebbtide.agent.run.interrupt import CANCEL_SIGNAL, Interrupt
from ebbtide.common import logs
from ebbtide.kube.client import Kube
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView

_PR_SET_PDEATHSIG = 1


def work(kube: Kube, workdir: Path) -> None:
    """Reads the Workspace and the Update from standard input, and writes the result to standard output."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # Outside a container, it would outlive the agent.
    interrupt = Interrupt()
    signal.signal(signal.SIGTERM, lambda *_: interrupt.set())
    signal.signal(CANCEL_SIGNAL, lambda *_: interrupt.cancel())
    soft_limit.watch(os.environ.get("EBBTIDE_MEMORY_REQUEST", ""))
    tempfile.tempdir = str(workdir)  # The image may have no other place to write.
    workspace, found = REQUEST_FORM.decode(sys.stdin.read())
    answer, sys.stdout, update = sys.stdout, sys.stderr, UpdateView(found)
    with logs.scope(object=update.ref):
        answer.write(RESULT_FORM.encode(execute(kube, WorkspaceView(workspace), update, workdir, interrupt)))
    answer.flush()
    os._exit(0)  # A thread that some library left must not hold up the result.
