"""How the product stores a record for itself: a dataclass, and a versioned form that is declared beside it.

The Pulumi operator's CRDs prune any field of ours. So records travel as text: in a condition's message, an annotation
or a Secret. The agent reads them too, which rules out pydantic.
"""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache, partial
from string import Formatter
from types import NoneType, UnionType
from typing import Any, Generic, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from ebbtide.common.errors import BadInput

R = TypeVar("R")
_PATTERNS = {int: r"[0-9]{1,18}", str: r"\S+?"}
_types_of: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


class Unreadable(BadInput):
    """The text was edited, or written by a newer release. The message never quotes it."""


class Codec(ABC, Generic[R]):
    @abstractmethod
    def encode(self, record: R) -> str: ...

    @abstractmethod
    def decode(self, text: str | bytes) -> R:
        """Raises Unreadable."""

    def read(self, text: str | bytes | None) -> R | None:
        """For a record that counts as absent if it cannot be read."""
        try:
            return self.decode(text) if text else None
        except Unreadable:
            return None


class Line(Codec[R]):
    """One line, such as `v1 memory={memory}`. The first form is written. Each is read, and must match in whole."""

    def __init__(self, record: type[R], *forms: str, **patterns: str) -> None:
        """A field is an `int` or a word, unless `patterns` has a regular expression for it."""
        self._record, self._form, self._types = record, forms[0], _types_of(record)
        patterns = {name: _PATTERNS[type_] for name, type_ in self._types.items()} | patterns
        self._expressions = [_expression(form, patterns) for form in forms]

    def encode(self, record: R) -> str:
        return self._form.format_map({name: getattr(record, name) for name in self._types})

    def decode(self, text: str | bytes) -> R:
        line = text if isinstance(text, str) else text.decode(errors="replace")
        for expression in self._expressions:
            if match := re.fullmatch(expression, line):
                return self._record(**{name: self._types[name](value) for name, value in match.groupdict().items()})
        raise Unreadable(f"it is not of the form {self._form}")


class Json(Codec[R]):
    """A dataclass as a JSON object, or a list or a tuple as an array.

    A field is stored under its name, or under the `key` in its metadata. Unknown keys are ignored.
    """

    def __init__(self, record: type[R], **version: int) -> None:
        """Such as `format=1`. Give none where the annotation `ebbtide.dev/format` of a Secret states it."""
        self._record, self._version = record, version

    def encode(self, record: R) -> str:
        return json.dumps(self._version | _as_object(record) if self._version else record, default=_as_object)

    def decode(self, text: str | bytes) -> R:
        try:
            found = json.loads(text)
            if any(_typed(dict[str, Any], found).get(key) != number for key, number in self._version.items()):
                raise Unreadable(f"this release reads only {json.dumps(self._version)}")
            record: R = _typed(self._record, found)
        except Unreadable:
            raise
        except (ValueError, TypeError, OverflowError, RecursionError):
            raise Unreadable(f"it is not a valid {self._record.__name__}") from None
        return record


def _expression(form: str, patterns: dict[str, str]) -> str:
    parts = Formatter().parse(form)
    return "".join(re.escape(text) + (f"(?P<{name}>{patterns[name]})" if name else "") for text, name, _, _ in parts)


def _as_object(record: Any) -> dict[str, Any]:
    """A field that is None by default is left out while it is None, unless its metadata has `null`."""
    optional = [each for each in fields(record) if each.default is None and not each.metadata.get("null")]
    given = [each for each in fields(record) if each not in optional or getattr(record, each.name) is not None]
    return {each.metadata.get("key", each.name): getattr(record, each.name) for each in given}


def _typed(type_: Any, value: Any) -> Any:
    """The value as a `type_`. Raises TypeError or ValueError if it is not one."""
    origin, parts = get_origin(type_), get_args(type_)
    if origin in (UnionType, Union):
        return None if value is None and NoneType in parts else _typed(parts[0], value)
    if isinstance(type_, type) and is_dataclass(type_):
        given, types = _typed(dict[str, Any], value), _types_of(type_)
        names = {each.metadata.get("key", each.name): each.name for each in fields(type_)}
        return type_(**{name: _typed(types[name], given[key]) for key, name in names.items() if key in given})
    if origin is Literal and value in parts:
        return value
    if hasattr(type_, "_fields") and isinstance(value, list):
        return type_(*(_typed(*pair) for pair in zip(_types_of(type_).values(), value, strict=True)))
    if origin is dict and isinstance(value, dict):
        return {parts[0](key): _typed(parts[1], each) for key, each in value.items()}
    if origin is list and isinstance(value, list):
        return list(map(partial(_typed, parts[0]), value))
    if origin is tuple and isinstance(value, list):
        return tuple(_typed(*pair) for pair in zip(parts, value, strict=True))
    if type_ is float and type(value) in (int, float) and math.isfinite(value):
        return float(value)
    if type_ is Any or (type(value) is type_ and type_ is not float):
        return value
    raise TypeError
