"""Runs a command beside a node of its own, or alone where the machine cannot host one."""

import argparse
import subprocess
import sys

from tests.support.node import sandbox

parser = argparse.ArgumentParser(prog="uv run -m tests.support.node", description=__doc__)
parser.add_argument("--disk", default=sandbox.DISK_SIZE, help="the size of the kubelet's disk")
parser.add_argument("--evict-below", default=sandbox.EVICT_BELOW, help="the kubelet's hard nodefs.available")
parser.add_argument("program")
parser.add_argument("arguments", nargs=argparse.REMAINDER)
given = parser.parse_args()
command = [given.program, *given.arguments]
if obstacle := sandbox.obstacle():
    print(f"Going on without a node: {obstacle}", file=sys.stderr)
    sys.exit(subprocess.call(command))
sys.exit(sandbox.run(command, given.disk, given.evict_below))
