import re
import subprocess
import sys
from pathlib import Path

from ebbtide.install import crds
from ebbtide.resources import names

ROOT = Path(__file__).parents[1]


def test_the_generated_files_are_current():
    command = [sys.executable, ROOT / "scripts/generate.py", "--check"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout + done.stderr) == (0, ""), "run `uv run scripts/generate.py`"


def test_the_reference_has_every_kind():
    headings = re.findall(r"(?m)^## (.+)", (ROOT / "docs/reference/fields.md").read_text())
    assert sorted(headings) == sorted(each["spec"]["names"]["kind"] for each in crds.definitions())


def test_the_reference_has_every_label_and_annotation_of_ours():
    source = "".join(path.read_text() for path in ROOT.glob("functions/**/*.py"))
    used = set(re.findall(r'(?:"ebbtide\.dev/|\{names\.PREFIX\})([-a-z]+)"', source))
    listed = set(re.findall(rf"(?m)^\| `{names.PREFIX}(\S+)`", (ROOT / "docs/reference/annotations.md").read_text()))
    assert used == listed, "put a comment like `#: Label on a Stack: what it means.` above the constant"
