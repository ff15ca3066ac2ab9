"""The file that PULUMI_ENV names, in which init containers leave variables for the engine."""

import re
from collections.abc import Mapping
from pathlib import Path

from ebbtide.agent.run.text_file import MAX_BYTES, read_text
from ebbtide.common.errors import BadInput, TooLarge

_ENTRY = re.compile(
    r"""[ \t]*+(?:
        (?:export[ \t]++)?(?P<name>[\w.]++)[ \t]*+[=:]
        (?:[ \t]*+'(?P<single>[^'\0]*+)' | [ \t]*+"(?P<double>(?:[^"\\\0]|\\[^\0])*+)"
           | (?![ \t]*+['"])(?P<bare>(?:[^ \t\n\0]|[ \t]++(?!\#))*+))
    )?[ \t]*+(?:\#.*)?(?:\n|\Z)""",
    re.VERBOSE,
)
_VARIABLE = r"\$(?P<brace>\{)?(?P<name>[A-Z_][A-Z0-9_]*+)(?(brace)\})"
_SPECIAL = {
    "double": re.compile(rf"\\(?P<escaped>.)|{_VARIABLE}"),
    "bare": re.compile(rf"\\(?P<escaped>\$)|{_VARIABLE}"),
}


def variables(env: Mapping[str, str]) -> dict[str, str]:
    """The usual .env syntax. No file means no variables."""
    if not env.get("PULUMI_ENV") or not (path := Path(env["PULUMI_ENV"])).exists():
        return {}
    text, position, room = read_text(path), 0, MAX_BYTES
    found: dict[str, str] = {}

    def expand(special: re.Match[str]) -> str:
        nonlocal room
        if escaped := special["escaped"]:
            return {"n": "\n", "r": "\r"}.get(escaped, escaped)
        value = found.get(special["name"], env.get(special["name"], ""))
        if (room := room - len(value)) < 0:
            raise TooLarge(f"the variables in {path} expand to more than {MAX_BYTES >> 20} MiB")
        return value

    while position < len(text):
        if not (entry := _ENTRY.match(text, position)):
            line = text.count("\n", 0, position) + 1
            raise BadInput(f"line {line} of {path}, which PULUMI_ENV names, is not NAME=VALUE")
        if entry["single"] is not None:
            found[entry["name"]] = entry["single"]
        elif entry["double"] is not None:
            found[entry["name"]] = _SPECIAL["double"].sub(expand, entry["double"])
        elif entry["name"]:
            found[entry["name"]] = _SPECIAL["bare"].sub(expand, entry["bare"].strip())
        position = entry.end()
    return found
