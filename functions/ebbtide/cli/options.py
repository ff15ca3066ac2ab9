"""Options that several commands share. Those for settings are generated from their definition."""

import functools
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from ebbtide.common import logs
from ebbtide.common.errors import BadInput
from ebbtide.common.settings import Settings, variable
from ebbtide.common.times import parse_duration
from ebbtide.kube.settings import ClusterSettings

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

CLUSTER = ("kubeconfig", "context", "kube_api_qps", "kube_api_burst", "kube_api_timeout")

output = click.option(
    "-o",
    "--output",
    type=click.Choice(["table", "json", "yaml"], case_sensitive=False),
    default="table",
    help="The form of the report.",
)
namespace = click.option("-n", "--namespace", help="The namespace. Otherwise that of the kubeconfig's context.")
record = click.option(
    "--record", type=click.Path(dir_okay=False, path_type=Path), help="Append each event to this file, for replay."
)


def flag(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"


def moment(flag: str, text: str | None) -> float | None:
    """A time, which is in UTC unless it says otherwise, or a duration before now."""
    if text is None:
        return None
    with suppress(BadInput):
        return time.time() - parse_duration(text)
    try:
        given = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise BadInput(f"{flag}: {text[:40]!r} is no time; write it like 2h, 2030-01-31 or 2030-01-31T18:00Z") from None
    return given.replace(tzinfo=given.tzinfo or UTC).timestamp()


def with_settings(*chosen: str, of: type[Settings] = ClusterSettings, **defaults: object) -> Decorator:
    """Adds an option for each chosen setting, and passes them as `settings`, an instance of `of`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            values = {name: value for name in chosen if (value := given.pop(name)) is not None}
            try:
                settings = of.read({flag(name)[2:]: value for name, value in (defaults | values).items()}, "")
            except BadInput as error:
                raise BadInput(f"--{error}") from None
            logs.configure(settings.log_level)
            command(settings=settings, **given)

        decorated: Callable[..., None] = run
        for name in reversed(chosen):
            field = of.model_fields[name]
            decorated = _option(name, field.description, defaults.get(name, field.default))(decorated)
        return decorated

    return decorate


def _option(setting: str, text: str | None, default: object) -> Decorator:
    variables = [variable(setting), *(["PORT"] if setting == "port" else [])]  # Knative sets PORT.
    if isinstance(default, bool):
        return click.option(flag(setting), envvar=variables, is_flag=True, default=None, help=text)
    shown = "" if default is None else f" [default: {default}]"
    return click.option(flag(setting), envvar=variables, metavar="VALUE", help=f"{text}{shown}")
