"""The manual's links. tests/install/test_new_function.py follows its worked example, tests/dev the tutorial, and
tests/shipped the deployment guide."""

import re
import subprocess
import sys

import pytest

from tests.support.manual import ROOT, steps

PAGES = sorted([*ROOT.glob("*.md"), ROOT / "examples/README.md", *ROOT.glob("docs/**/*.md")])
README = ROOT / "README.md"


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def links(page):
    """Each relative one, as a file and an anchor."""
    for target in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        file, _, anchor = target.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^-\w ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    broken = [(file, at) for file, at in links(page) if not file.exists() or (at and at not in anchors(file))]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {file for file, _ in links(README)} == {README}


def test_the_readmes_run_is_from_the_tutorial():
    shown = {step for step in steps(README.read_text()) if step[1]}
    assert shown
    assert shown <= set(steps((ROOT / "docs/tutorial.md").read_text()))


def test_mkdocs_builds_it_with_every_page_and_no_broken_link(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", f"--site-dir={tmp_path}"], cwd=ROOT, check=True)
