"""Outputs in a Secret or a ConfigMap. That of an Update has each as JSON. Those of a Stack have strings bare."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from ebbtide.common.codec import Json
from ebbtide.kube.kinds import is_name
from ebbtide.kube.objects import digest
from ebbtide.kube.secrets import SecretView
from ebbtide.resources import names

#: A Stack's status has these in place of a value.
MASKED = "[secret]"
TOO_LARGE = "[too large: see the Secret "
_KEY = re.compile(r"(?!\.\.|\.$)[-._a-zA-Z0-9]{1,253}")
_MAX_KEY = 253


class Output(NamedTuple):
    value: Any
    is_sensitive: bool

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else json.dumps(self.value, ensure_ascii=False)


class Shape(NamedTuple):
    """How to read the text under one key."""

    is_json: bool
    is_sensitive: bool


@dataclass(frozen=True)
class _Index:
    #: By the true name of each output.
    outputs: dict[str, Shape]


_FORM = Json(_Index, format=1)


def key_of(name: str) -> str:
    """A name that is no valid key has each other byte as a dot and two hexadecimal digits: `é` is `.C3.A9`."""
    if _KEY.fullmatch(name):
        return name
    key = re.sub(rb"[^-_a-zA-Z0-9]", lambda byte: b".%02X" % byte[0][0], name.encode(errors="replace")).decode()
    return key if 0 < len(key) <= _MAX_KEY else f"{key[:200]}-{digest(name)}"


def index(shapes: dict[str, Shape]) -> dict[str, str]:
    """The annotation that describes them."""
    return {names.OUTPUTS: _FORM.encode(_Index(dict(sorted(shapes.items()))))}


def shapes_in(annotations: Mapping[str, str]) -> dict[str, Shape]:
    """By name. An object that holds no outputs has none."""
    return found.outputs if (found := _FORM.read(annotations.get(names.OUTPUTS))) else {}


def published_in(secret: SecretView) -> dict[str, Output]:
    """From a Stack's Secret. One that was edited beyond reading is left out."""
    found, data = {}, secret.data
    for name, shape in shapes_in(secret.annotations).items():
        with suppress(KeyError, ValueError, RecursionError):
            text = data[key_of(name)].decode()
            found[name] = Output(json.loads(text) if shape.is_json else text, shape.is_sensitive)
    return found


def shown_in_full(status: Mapping[str, Any]) -> dict[str, Output]:
    whole = {name: each for name, each in status.items() if each != MASKED and not str(each).startswith(TOO_LARGE)}
    return {name: Output(value, False) for name, value in whole.items()}


def producer_of(object_name: str) -> str | None:
    """The Stack whose outputs an object of this name would hold."""
    stack = object_name.removesuffix(names.OUTPUTS_SUFFIX)
    could_be_one = is_name(stack) and len(stack) <= names.MAX_WORKSPACE_NAME and "." not in stack
    return stack if stack != object_name and could_be_one else None
