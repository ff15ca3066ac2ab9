"""Hands the config to OpenTofu as its variables, and checks that each key names one."""

import difflib
import json
import re

from ebbtide.agent.engines.engine import Job
from ebbtide.agent.engines.tofu import hcl
from ebbtide.agent.engines.tofu.cli import expressions_file, variables_file
from ebbtide.agent.engines.tofu.values import nested
from ebbtide.agent.run.failure import invalid

_COLLECTIONS = ("list", "set", "tuple", "map", "object")
_NAMED = re.compile(r'does not declare a variable named "([^"]*)"')
_MORE = "Values for undeclared variables"


def write(job: Job) -> None:
    """Text for a variable that is declared as a list or a map is read as one, as `-var` would read it."""
    values, declared, expressions = nested(job.config), hcl.variables(job.project), []
    for name, text in list(values.items()):
        if isinstance(text, str) and declared.get(name) in _COLLECTIONS:
            try:
                values[name] = json.loads(text)
            except (ValueError, RecursionError):
                expressions += [f"{name} = {values.pop(name).strip()}\n"] if hcl.is_one_collection(text) else []
    variables_file(job).write_text(json.dumps(values))
    if expressions:
        expressions_file(job).write_text("".join(expressions))


def check(job: Job, plan_output: str) -> None:
    """OpenTofu only warns of an unknown key, and would run with the variable's default.

    It names only the first two, which may be those of another file. Our own reading then finds the rest.
    """
    named = set(_NAMED.findall(" ".join(plan_output.split())))
    if not named:
        return
    keys, declared = nested(job.config).keys(), set(hcl.variables(job.project))
    unknown = keys & named | (keys - declared if _MORE in plan_output else set())
    if problems := [f"{key}{_nearest(key, declared - named)}" for key in sorted(unknown)]:
        raise invalid("config", f"the project has no variable {', '.join(problems[:10])}")


def _nearest(key: str, declared: set[str]) -> str:
    by_case = {name.lower(): name for name in declared}
    nearest = difflib.get_close_matches(key.lower(), by_case, n=1)
    return f" (did you mean {by_case[nearest[0]]}?)" if nearest else ""
