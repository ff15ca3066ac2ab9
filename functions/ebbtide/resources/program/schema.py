"""The Program kind: a Pulumi YAML program. Pulumi checks its body."""

from typing import Any

from ebbtide.common.model import Model


class ProgramBody(Model):
    configuration: dict[str, Any] = {}
    resources: dict[str, Any] = {}
    variables: dict[str, Any] = {}
    outputs: dict[str, Any] = {}
    packages: dict[str, Any] = {}


class ProgramStatus(Model):
    """The Pulumi operator writes this. Ebbtide serves no artifact, as the agent reads the Program itself."""

    observed_generation: int = 0
    artifact: dict[str, Any] = {}
