"""Options that several commands share. Those for settings are generated from their definition."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ebbtide.common import logs
from ebbtide.common.errors import BadInput
from ebbtide.common.settings import Settings, variable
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
