"""The bound on nesting. Python's stack is far shallower than the 10,000 levels that the API server stores."""

import json
import math
import re
from itertools import chain
from typing import Any, TypeVar

from ebbtide.common.errors import BadInput

T = TypeVar("T")

MAX_DEPTH = 100
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_GROUPS = (dict, list)
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])', re.DOTALL)


def shallow(value: T, most_values: float = math.inf) -> T:
    level: list[Any] = [value]
    values = 0
    for _ in range(MAX_DEPTH + 1):
        groups = [each.values() if isinstance(each, dict) else each for each in level if isinstance(each, _GROUPS)]
        if not groups:
            return value
        if (values := values + sum(map(len, groups))) > most_values:
            raise BadInput(f"more than {most_values:,} values")
        level = list(chain.from_iterable(groups))
    raise BadInput(TOO_DEEP)


def read_stored(data: bytes) -> Any:
    """JSON from the API server, in which one object that is too deep must not hide the others of its list."""
    try:
        return json.loads(data)
    except RecursionError:
        return json.loads(pruned(data, 2 * MAX_DEPTH))  # What is left is still too deep to pass for a valid spec.


def pruned(data: bytes, levels: int) -> bytes:
    """The JSON with every object and array below that many levels emptied."""
    kept, start, depth = [], 0, 0
    for token in _TOKEN.finditer(data):
        if token[1] and (depth := depth + 1) == levels + 1:
            kept.append(data[start : token.end()])
            start = len(data)
        elif token[2] and (depth := depth - 1) == levels:
            start = token.start()
    return b"".join([*kept, data[start:]])
