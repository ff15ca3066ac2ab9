"""Config keys that name no variable. OpenTofu only warns, and would run with the variable's default."""

import difflib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ebbtide.agent.engines.engine import Job
from ebbtide.agent.engines.tofu.values import nested
from ebbtide.agent.run.failure import invalid

_BLOCK = re.compile(r'^[ \t\ufeff]*variable[ \t]+"?([\w-]+)', re.MULTILINE)
_NAMED = re.compile(r'does not declare a variable named "([^"]*)"')
_MORE = "Values for undeclared variables"


def check(job: Job, plan_output: str) -> None:
    """OpenTofu names only the first two, which may be those of another file. Our own reading then finds the rest."""
    named = set(_NAMED.findall(" ".join(plan_output.split())))
    if not named:
        return
    keys, declared = nested(job.config).keys(), set(_declared(job.project))
    unknown = keys & named | (keys - declared if _MORE in plan_output else set())
    if problems := [f"{key}{_nearest(key, declared - named)}" for key in sorted(unknown)]:
        raise invalid("config", f"the project has no variable {', '.join(problems[:10])}")


def _nearest(key: str, declared: set[str]) -> str:
    by_case = {name.lower(): name for name in declared}
    nearest = difflib.get_close_matches(key.lower(), by_case, n=1)
    return f" (did you mean {by_case[nearest[0]]}?)" if nearest else ""


def _declared(project: Path) -> Iterator[str]:
    for file in project.iterdir():
        with suppress(OSError, ValueError, TypeError, AttributeError):
            if file.name.endswith((".tf", ".tofu")):
                yield from _BLOCK.findall(file.read_text())
            elif file.name.endswith((".tf.json", ".tofu.json")):
                blocks = json.loads(file.read_bytes()).get("variable", {})
                yield from (name for block in (blocks if isinstance(blocks, list) else [blocks]) for name in block)
