"""Has a release write a sample. Run `uv run -m tests.formats.record SCENE COMMIT`, with a module of `scenes`.

A sample is never edited or recorded again. When a format changes, add one from the release that changed it.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
# Early releases could not fetch PostgreSQL.
_TOOLS = "functions/ebbtide/dev/tools.py"


def record(scene, commit):
    name = f"{scene}-{commit}"
    with tempfile.TemporaryDirectory() as temporary:
        source = subprocess.check_output(["git", "archive", commit, "functions"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=source, cwd=temporary, check=True)
        shutil.copy(ROOT / _TOOLS, Path(temporary) / _TOOLS)
        env = os.environ | {"PYTHONPATH": f"{temporary}/functions", "XDG_STATE_HOME": temporary}
        play = [sys.executable, "-m", "tests.formats.stage", scene, f"{temporary}/{name}"]
        subprocess.run(play, cwd=ROOT, env=env, check=True)
        shutil.copytree(f"{temporary}/{name}", HERE / "samples" / name)


if __name__ == "__main__":
    record(*sys.argv[1:])
