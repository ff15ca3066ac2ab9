"""A stack's config items, with their values read from the environment and from files."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ebbtide.agent.run.log import RunLog
from ebbtide.agent.run.spec import ConfigItem, ValueFrom
from ebbtide.agent.run.text_file import read_text
from ebbtide.common.errors import BadInput
from ebbtide.resources.outputs import Shape


class Value(NamedTuple):
    """A config value or an output."""

    value: Any
    secret: bool
    #: Whether its key is a path into a map or a list.
    path: bool = False
    #: Whether it stays off command lines although it is not marked as a secret.
    private: bool = False


def resolve(
    items: Iterable[ConfigItem], env: Mapping[str, str], project: Path, log: RunLog, outputs: Mapping[str, Shape] = {}
) -> dict[str, Value]:
    """Also hides the secrets among them from the log. An output of a Stack says itself whether it is one."""
    config = {}
    for item in items:
        value, private, secret, hidden = item.value, False, item.secret, item.secret
        if source := item.value_from:
            is_json, secret = outputs.get(source.env) or (False, item.secret)
            try:
                text = _read(source, env, project)
                value = _parse(text) if source.is_json or is_json else text
            except (BadInput, OSError) as error:
                raise BadInput(f"the config key {item.key}: {error}") from None
            # As text on standard input, every release of Pulumi takes a list or a map.
            private, hidden = is_json or log.redact(text) != text, secret or log.is_secret(text)
        if hidden:
            log.hide_parts(as_text(value))
        config[item.key] = Value(value, secret, item.path, private)
    return config


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _read(source: ValueFrom, env: Mapping[str, str], project: Path) -> str:
    if bool(variable := source.env) == bool(source.path):
        raise BadInput("valueFrom needs exactly one of env and path")
    if not variable:
        return read_text(project / source.path)
    if variable not in env:
        raise BadInput(f"the variable {variable} is not set")
    return env[variable]


def _parse(text: str) -> Any:
    try:
        value = json.loads(text.removeprefix("\ufeff"))
        json.dumps(value, allow_nan=False)
    except json.JSONDecodeError as error:
        raise BadInput(f"its value is not valid JSON, at line {error.lineno}, column {error.colno}") from None
    except (ValueError, RecursionError):
        raise BadInput("its JSON is nested too deeply, or has a number out of range") from None
    return value
