"""What the groups of settings share."""

from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field

from ebbtide.api.model import Model
from ebbtide.api.times import parse_duration


def _seconds(value: object) -> object:
    return parse_duration(value) if isinstance(value, str) and not value.replace(".", "", 1).isdecimal() else value


Seconds = Annotated[float, BeforeValidator(_seconds), Field(allow_inf_nan=False)]


class Group(Model):
    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"), validate_by_name=True)
