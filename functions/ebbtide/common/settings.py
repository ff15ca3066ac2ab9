"""The base of all settings. Each is a flag and an `EBBTIDE_*` variable, declared beside the code that reads it."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field

from ebbtide.common.errors import BadInput
from ebbtide.common.model import Model
from ebbtide.common.times import parse_duration


def _seconds(value: object) -> object:
    return parse_duration(value) if isinstance(value, str) and not value.replace(".", "", 1).isdecimal() else value


Seconds = Annotated[float, BeforeValidator(_seconds), Field(allow_inf_nan=False)]


def variable(setting: str) -> str:
    return f"EBBTIDE_{setting.upper()}"


class Settings(Model):
    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"), validate_by_name=True)

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least important log lines to write."""

    @classmethod
    def from_variables(cls, variables: Mapping[str, str]) -> Self:
        """For a host with no command line."""
        given = {name.replace("_", "-"): value for name in cls.model_fields if (value := variables.get(variable(name)))}
        try:
            return cls.read(given, "")
        except BadInput as error:
            name, _, problem = str(error).partition(":")
            raise BadInput(f"{variable(name.replace('-', '_'))}:{problem}") from None
