"""The process that does one run. Its libraries and buffers go with it."""

import ctypes
import json
import os
import signal
import sys
import tempfile
import threading
from dataclasses import asdict
from pathlib import Path

from ebbtide.agent import soft_limit
from ebbtide.agent.run import execute
from ebbtide.common import logs
from ebbtide.kube.client import Kube
from ebbtide.resources.kinds import UPDATE

_PR_SET_PDEATHSIG = 1


def work(kube: Kube, workdir: Path) -> None:
    """Reads the Workspace and the Update from standard input, and writes the result to standard output."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # Outside a container, it would outlive the agent.
    interrupt = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: interrupt.set())
    soft_limit.watch(os.environ.get("EBBTIDE_MEMORY_REQUEST", ""))
    tempfile.tempdir = str(workdir)  # The image may have no other place to write.
    workspace, update = json.load(sys.stdin)
    answer, sys.stdout = sys.stdout, sys.stderr
    with logs.scope(object=UPDATE.ref_to(update)):
        json.dump(asdict(execute(kube, workspace, update, workdir, interrupt)), answer)
    answer.flush()
    os._exit(0)  # A thread that some library left must not hold up the result.
