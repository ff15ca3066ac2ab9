"""Records a sample of what the checked-out commit stores: `uv run -m tests.formats.record SCENE`, from `scenes`.

A sample is never edited or recorded again. When a format changes, commit the change and add one.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


def git(*arguments):
    return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).strip()


def record(scene):
    if git("status", "--porcelain", "functions"):
        sys.exit("Commit the source first, as a sample is named for the commit that wrote it.")
    name = f"{scene}-{git('rev-parse', '--short=7', 'HEAD')}"
    with tempfile.TemporaryDirectory() as temporary:
        play = [sys.executable, "-m", "tests.formats.stage", scene, f"{temporary}/{name}"]
        subprocess.run(play, cwd=ROOT, env=os.environ | {"XDG_STATE_HOME": temporary}, check=True)
        shutil.copytree(f"{temporary}/{name}", HERE / "samples" / name)


if __name__ == "__main__":
    record(*sys.argv[1:])
