"""The little of OpenTofu's syntax that must be read before OpenTofu runs."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_TOKEN = re.compile(
    r"(?P<comment>(?:#|//)[^\n]*+|/\*.*?(?:\*/|\Z))"
    r"|<<-?(?P<end>\w+)\r?\n.*?(?:^[ \t]*(?P=end)\s*?$|\Z)"
    r"|[\w-]++|\S",
    re.DOTALL | re.MULTILINE,
)
#: The rest of a string, up to its end or to an expression in it.
_TEXT = re.compile(r'(?:\\.|\$\$\{|%%\{|[^"$%\n]|[$%](?!\{))*+(?P<opens>[$%]\{)?(?(opens)|"?)')
_DEPTH = dict.fromkeys("{[(", 1) | dict.fromkeys("}])", -1)


def variables(project: Path) -> dict[str, str]:
    """Each that the project declares, with the first word of its type, if it has one."""
    found: dict[str, str] = {}
    for file in sorted(project.iterdir(), key=lambda file: "override." in file.name):
        with suppress(OSError, ValueError, TypeError, AttributeError):  # OpenTofu says what is wrong with it.
            for name, type_ in _declared_in(file):
                found[name] = type_ or found.get(name, "")
    return found


def is_one_collection(text: str) -> bool:
    """Whether it is a list or a map, and nothing more. A template could hide where it ends."""
    depths = [depth for _, depth in _tokens(text)]
    is_plain = not re.search(r"[$%]\{|<<|/\*", text)
    return is_plain and text.lstrip().startswith(("[", "{")) and all(depths[:-1]) and depths[-1] == 0


def _declared_in(file: Path) -> Iterator[tuple[str, str]]:
    if file.name.endswith((".tf.json", ".tofu.json")):
        blocks = json.loads(file.read_bytes()).get("variable", {})
        for block in blocks if isinstance(blocks, list) else [blocks]:
            yield from ((name, body.get("type", "").partition("(")[0].strip()) for name, body in block.items())
    elif file.name.endswith((".tf", ".tofu")):
        tokens, name = list(_tokens(file.read_text("utf-8-sig"))), ""
        for (word, depth), (second, _), (third, _) in zip(tokens, tokens[1:], tokens[2:], strict=False):
            if depth == 0 and word == "variable" and third == "{":
                yield (name := second.strip('"')), ""
            elif name and depth == 1 and (word, second) == ("type", "="):
                yield name, third.strip('"')
            elif depth == 0 and word == "}":
                name = ""


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    """With the number of brackets that are open after each. An expression in a string counts as in brackets."""
    depth, position = 0, 0
    in_strings: list[int] = []
    while token := _TOKEN.search(text, position):
        position, depth = token.end(), depth + _DEPTH.get(token[0], 0)
        if resumes := bool(in_strings) and token[0] == "}" and in_strings[-1] == depth:
            in_strings.pop()
        if (resumes or token[0] == '"') and (rest := _TEXT.match(text, position)):
            position = rest.end()
            if rest["opens"]:
                in_strings.append(depth)
                depth += 1
        if not token["comment"]:
            yield text[token.start() : position], depth
