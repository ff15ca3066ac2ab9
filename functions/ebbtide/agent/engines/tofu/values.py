"""Config as OpenTofu's variables."""

import re
from copy import deepcopy
from typing import Any

from ebbtide.agent.run.config import Value
from ebbtide.agent.run.failure import invalid
from ebbtide.kube.objects import Obj

_STEP = r'\.([^.\[]+)|\[(\d{1,9})\]|\["((?:\\"|[^"])++)"\]'
_MAX_DEPTH = 64


def nested(config: dict[str, Value]) -> Obj:
    """A key with `path`, such as `servers[0].name`, reaches into a variable as it would in Pulumi."""
    variables = {key: deepcopy(item.value) for key, item in config.items() if not item.path}
    for key, item in config.items():
        if item.path and not _put(variables, _steps(key), deepcopy(item.value)):
            raise invalid(f"the config key {key}", "is not a path that fits the other keys, with lists filled in order")
    return variables


def _steps(key: str) -> list[str | int]:
    path = key if key.startswith("[") else f".{key}"
    if not re.fullmatch(f"(?:{_STEP}){{1,{_MAX_DEPTH}}}", path):
        raise invalid(f"the config key {key}", 'is not a path such as a.b, a[0] or a["b.c"]')
    steps = re.findall(_STEP, path)
    return [int(index) if index else name or quoted.replace('\\"', '"') for name, index, quoted in steps]


def _put(container: Any, steps: list[str | int], value: object) -> bool:
    step, *rest = steps
    fresh = value if not rest else [] if isinstance(rest[0], int) else {}
    if isinstance(container, dict) and isinstance(step, str):
        container.setdefault(step, fresh)
    elif isinstance(container, list) and isinstance(step, int) and step <= len(container):
        container.extend([fresh] * (step == len(container)))
    else:
        return False
    if rest:
        return _put(container[step], rest, value)
    container[step] = value
    return True
