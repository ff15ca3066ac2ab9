"""Builds the images, and runs the chart on a real node: `uv run -m tests.shipped [PYTEST'S ARGUMENTS]`, as root."""

import sys
from pathlib import Path

from tests.shipped import images
from tests.support import helm
from tests.support.node import sandbox

if obstacle := sandbox.obstacle() or images.obstacle():
    sys.exit(obstacle)
helm.program()  # The node has no network.
command = [sys.executable, "-m", "pytest", "-m", "shipped", str(Path(__file__).parent), *sys.argv[1:]]
sys.exit(sandbox.run(command, shipped=images.build_all()))
