"""Runs a function in a child process, under caps that only runaway time or memory reaches."""

import multiprocessing
import os
import resource
import signal
import traceback
from pathlib import Path

CPU_SECONDS = 30
#: Of address space, on top of what the child has once its modules are loaded.
MEMORY_BYTES = 768 * 2**20

# A fork of pytest itself would copy the locks that its threads hold.
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["pytest", "tests.limits.inputs"])


def capped(folder, function, *args):
    """Fails if the function raises, or reaches a cap. It runs in `folder`."""
    ours, theirs = _context.Pipe(duplex=False)
    child = _context.Process(target=_run, args=(theirs, folder, function, args), daemon=True)
    child.start()
    theirs.close()
    try:
        failure = ours.recv()
    except EOFError:
        child.join()
        out_of_time = child.exitcode == -signal.SIGXCPU
        failure = f"it used {CPU_SECONDS} s of CPU" if out_of_time else f"it died with {child.exitcode}"
    finally:
        child.kill()
        child.join()
    assert not failure, failure


def _run(pipe, folder, function, args):
    os.chdir(folder)
    os.environ["KUBECONFIG"] = str(folder / "no-kubeconfig")
    memory = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS + 1))
    try:
        function(*args)
    except BaseException:
        pipe.send(traceback.format_exc()[-3000:])
    else:
        pipe.send("")
