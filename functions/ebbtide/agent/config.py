"""A stack's config items, with their values read from the environment and from files."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ebbtide.agent.job import Value
from ebbtide.agent.log import RunLog
from ebbtide.agent.text_file import read_text
from ebbtide.common.errors import BadInput
from ebbtide.kube.objects import Obj


def resolve(items: Iterable[Obj], env: Mapping[str, str], project: Path, log: RunLog) -> dict[str, Value]:
    """Also hides the secrets among them from the log."""
    config = {}
    for item in items:
        value, source, secret = item.get("value"), item.get("valueFrom") or {}, item.get("secret", False)
        private, hidden = False, secret
        if source:
            try:
                text = _read(source, env, project)
                value = _parse(text) if source.get("json") else text
            except (BadInput, OSError) as error:
                raise BadInput(f"the config key {item['key']}: {error}") from None
            private, hidden = log.redact(text) != text, secret or log.is_secret(text)
        if hidden:
            log.hide_parts(as_text(value))
        config[item["key"]] = Value(value, secret, item.get("path", False), private)
    return config


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _read(source: Obj, env: Mapping[str, str], project: Path) -> str:
    if bool(variable := source.get("env", "")) == bool(source.get("path")):
        raise BadInput("valueFrom needs exactly one of env and path")
    if not variable:
        return read_text(project / source["path"])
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
