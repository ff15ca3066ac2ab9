"""The commands in the manual's pages."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def section(page, heading):
    return re.search(rf"(?ms)^## {heading}$(.*?)(?=^## |\Z)", (ROOT / page).read_text())[1]


def steps(text):
    """Each command with what it prints. A block of `sh` is one command, whose output the page does not show."""
    for language, block in re.findall(r"(?ms)^```(sh|console)\n(.*?)^```", text):
        if language == "sh":
            yield block, None
        else:
            yield from re.findall(r"(?ms)^\$ ([^\n]*)\n(.*?)(?=^\$ |\Z)", block)
