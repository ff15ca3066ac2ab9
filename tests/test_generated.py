import re

import pytest

from ebbtide.install import crds
from ebbtide.resources import names
from scripts import generate

FILES = generate.files()


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(generate.ROOT)))
def test_a_generated_file_is_current(path):
    assert path.read_text() == FILES[path], "run `uv run scripts/generate.py`"


def test_the_reference_has_every_kind():
    headings = re.findall(r"(?m)^## (.+)", FILES[generate.ROOT / "docs/fields.md"])
    assert sorted(headings) == sorted(each["spec"]["names"]["kind"] for each in crds.definitions())


def test_the_reference_has_every_label_and_annotation_of_ours():
    source = "".join(path.read_text() for path in generate.ROOT.glob("functions/**/*.py"))
    used = set(re.findall(r'(?:"ebbtide\.dev/|\{names\.PREFIX\})([-a-z]+)"', source))
    listed = set(re.findall(rf"(?m)^\| `{names.PREFIX}(\S+)`", FILES[generate.ROOT / "docs/annotations.md"]))
    assert used == listed, "put a comment like `#: Label on a Stack: what it means.` above the constant"
