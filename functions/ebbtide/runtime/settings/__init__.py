"""Every setting, defined once. Each is a flag and an `EBBTIDE_*` variable."""

from collections.abc import Mapping
from typing import Self

from ebbtide.api.errors import BadInput
from ebbtide.api.requests import Requests
from ebbtide.runtime.settings.general import General
from ebbtide.runtime.settings.group import Seconds
from ebbtide.runtime.settings.scratch import Scratch
from ebbtide.runtime.settings.sizing import Sizing

__all__ = ["Seconds", "Settings", "variable"]


def variable(setting: str) -> str:
    return f"EBBTIDE_{setting.upper()}"


class Settings(Scratch, Sizing, General):
    @classmethod
    def from_variables(cls, variables: Mapping[str, str]) -> Self:
        """For a host with no command line."""
        given = {name.replace("_", "-"): value for name in cls.model_fields if (value := variables.get(variable(name)))}
        try:
            return cls.read(given, "")
        except BadInput as error:
            name, _, problem = str(error).partition(":")
            raise BadInput(f"{variable(name.replace('-', '_'))}:{problem}") from None

    @property
    def default_requests(self) -> Requests:
        return {"cpu": str(self.default_cpu_request), "memory": str(self.default_memory_request)}

    @property
    def most_for_a_run(self) -> Requests:
        return {"cpu": str(self.workspace_max_cpu), "memory": str(self.workspace_max_memory)}
