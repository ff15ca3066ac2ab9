"""Builds the images, and runs the chart on a real node: `uv run -m tests.shipped [PYTEST'S ARGUMENTS]`, as root."""

import sys
from pathlib import Path

import pytest

from tests.shipped import images
from tests.support import helm, postgres
from tests.support.node import sandbox

if obstacle := sandbox.obstacle() or images.obstacle():
    sys.exit(obstacle)
# The node has no network.
helm.program()
postgres.programs()
archives = images.build_all()
command = [sys.executable, "-m", "pytest", "-m", "shipped", *sys.argv[1:]]
files = sorted(Path(__file__).parent.glob("test_*.py"))
codes = {sandbox.run([*command, str(file)], shipped=archives) for file in files}
nothing_chosen = pytest.ExitCode.NO_TESTS_COLLECTED
sys.exit(max(codes - {nothing_chosen}, default=nothing_chosen))
