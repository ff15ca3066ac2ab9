"""JMESPath expressions over objects: checked before any is evaluated, and asked which fields they read."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, reduce
from itertools import accumulate, pairwise
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions

from ebbtide.common.errors import BadInput
from ebbtide.common.nesting import MAX_DEPTH, TOO_DEEP
from ebbtide.common.spelling import suggestion
from ebbtide.kube.objects import Obj

MAX_LENGTH = 2000
MAX_GROWTH = 1000
EVERYTHING = "*"
CONTEXT = "_context"
CONTEXT_KEYS = ("pvc_is_not_mounted", "pvc_is_not_referenced")
# Nodes whose later children see the result of the first, not the object.
_CHAINS = {"subexpression", "index_expression", "projection", "value_projection", "filter_projection", "pipe"}
_BY_REFERENCE = ("map", "max_by", "min_by", "sort_by")
# Escapes and separators make text longer.
_LENGTHENING = {"to_string": 2, "join": 4}
_QUOTED = re.compile(r"""(['"`])(?:\\.|(?!\1)[^\\])*\1""")
_SIGNATURES: Obj = Functions.FUNCTION_TABLE


class Unanswerable(BadInput):
    """An expression or an annotation makes no sense for one object."""


class Expression:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise BadInput(f"longer than {MAX_LENGTH} characters")
        if _bracket_depth(text) > MAX_DEPTH:  # Parentheses leave no trace in the tree.
            raise BadInput(TOO_DEEP)
        try:
            self._compiled = jmespath.compile(text)
        except RecursionError:
            raise BadInput(TOO_DEEP) from None
        except JMESPathError as error:
            cause = " ".join(str(error).splitlines()[0].split()).rstrip(":")
            raise BadInput(f"not valid JMESPath: {cause.removeprefix('Invalid jmespath expression: ')[:200]}") from None
        tree: Any = self._compiled.parsed
        self.nodes = list(_walk(tree, MAX_DEPTH))
        calls = [node for node in self.nodes if node["type"] == "function_expression"]
        for call in calls:
            _check_call(call["value"], len(call["children"]))
        # Anywhere else, as in `a &&& b`, it would count as true for every object.
        if _references(self.nodes) > sum(_references(c["children"]) for c in calls if c["value"] in _BY_REFERENCE):
            raise BadInput(f"a single & belongs only before an argument of {', '.join(_BY_REFERENCE)}")
        _copies(tree, 1)  # Refuses too many.
        #: The object's own fields that it reads, or EVERYTHING among them.
        self.fields = frozenset(_fields(tree))

    def __call__(self, obj: Obj) -> Any:
        """The message leaves the value out, as it may come from a Secret."""
        try:
            return self._compiled.search(obj)
        except JMESPathTypeError as error:
            raise Unanswerable(f"{error.function_name}() was given {error.actual_type}") from None
        except (TypeError, ValueError, OverflowError):
            raise Unanswerable("the expression mixes values of different types") from None


compiled = lru_cache(maxsize=256)(Expression)


def check_comparisons(text: str) -> None:
    """`phase != "Running"` compares with a field that no object has, and so would match them all."""
    for node in compiled(text).nodes:
        operands = node["children"]
        if (
            node["type"] == "function_expression"
            and node["value"] == "contains"
            and operands[0]["type"] == "multi_select_list"
        ):
            operands = operands[0]["children"]
        elif node["type"] != "comparator" or any(operand["type"] == "literal" for operand in operands):
            continue
        if words := [operand["value"] for operand in operands if operand["type"] == "field"]:
            word = words[-1]
            raise BadInput(f"{word} is read as a field; write '{word}' for text, `true` for JSON, or @.{word}")


def check_context(text: str) -> None:
    """A key that only a hook would set is absent here, and its negation would match everything."""
    for node in compiled(text).nodes:
        path = _path(node) if node["type"] in _CHAINS else []
        for key in (after for before, after in pairwise(path) if before == CONTEXT and after not in CONTEXT_KEYS):
            known = f"there are {' and '.join(CONTEXT_KEYS)}, and no hooks"
            raise BadInput(f"{CONTEXT}.{key} is not known; {known}{suggestion(key, CONTEXT_KEYS)}")


def _path(node: Obj) -> list[str]:
    if node["type"] in _CHAINS:
        return [name for child in node["children"] for name in _path(child)]
    return [node["value"]] if node["type"] == "field" else []


def _check_call(name: str, given: int) -> None:
    if name not in _SIGNATURES:
        raise BadInput(f"JMESPath has no function {name}()")
    wanted = _SIGNATURES[name]["signature"]
    if given < len(wanted) or (given > len(wanted) and not wanted[-1].get("variadic")):
        raise BadInput(f"{name}() takes {len(wanted)} argument(s), not {given}")


def _bracket_depth(text: str) -> int:
    steps = ((each in "([{") - (each in ")]}") for each in _QUOTED.sub("", text))
    return max(accumulate(steps), default=0)


def _references(nodes: Iterable[Obj]) -> int:
    return sum(node["type"] == "expref" for node in nodes)


def _walk(node: Obj, depth: int) -> Iterator[Obj]:
    if not depth:
        raise BadInput(TOO_DEEP)
    yield node
    for child in node["children"]:
        if isinstance(child, dict):  # Those of a slice are numbers.
            yield from _walk(child, depth - 1)


def _copies(node: Obj, given: int) -> int:
    """Each step of `[@, @] | [@, @] | ...` doubles the result, so a short expression could fill any memory."""
    parts = [child for child in node["children"] if isinstance(child, dict)]
    function = node["value"] if node["type"] == "function_expression" else ""
    if node["type"] == "filter_projection":
        items = _copies(parts[0], given)
        _copies(parts[2], items)  # The condition must fit too, but nothing of it is passed on.
        copies = _copies(parts[1], items)
    elif node["type"] in _CHAINS or function == "map":
        copies = reduce(lambda so_far, part: _copies(part, so_far), parts[::-1] if function else parts, given)
    elif function or node["type"].startswith("multi_select"):
        copies = sum(_copies(part, given) for part in parts) * _LENGTHENING.get(function, 1)
    elif node["type"] == "literal" and isinstance(node["value"], list | dict):
        copies = given * (str(node["value"]).count(",") + 1)
    else:
        copies = max((_copies(part, given) for part in parts), default=given)
    if copies > MAX_GROWTH:
        raise BadInput(f"could copy what it reads more than {MAX_GROWTH} times")
    return copies


def _fields(node: Obj) -> Iterator[str]:
    if node["type"] == "field":
        yield node["value"]
    elif node["type"] in ("current", "identity", "index", "slice"):
        yield EVERYTHING
    elif node["type"] != "expref":
        for child in node["children"][: 1 if node["type"] in _CHAINS else None]:
            yield from _fields(child)
