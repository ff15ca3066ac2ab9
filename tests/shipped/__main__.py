"""Builds the images, and runs the chart on a real node: `uv run -m tests.shipped [PYTEST'S ARGUMENTS]`, as root."""

import sys
from pathlib import Path

from pytest import ExitCode

from tests.shipped import images
from tests.support import helm
from tests.support.node import sandbox

if obstacle := sandbox.obstacle() or images.obstacle():
    sys.exit(obstacle)
helm.program()  # The node has no network.
archives = images.build_all()
pytest = [sys.executable, "-m", "pytest", "-m", "shipped", *sys.argv[1:]]
files = sorted(Path(__file__).parent.glob("test_*.py"))
codes = {sandbox.run([*pytest, str(file)], shipped=archives) for file in files}
sys.exit(max(codes - {ExitCode.NO_TESTS_COLLECTED}, default=ExitCode.NO_TESTS_COLLECTED))
