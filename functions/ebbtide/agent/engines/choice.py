"""Which engine runs a project."""

from pathlib import Path

from ebbtide.agent.engines import pulumi, tofu
from ebbtide.agent.engines.engine import Engine
from ebbtide.agent.run.failure import invalid
from ebbtide.agent.run.spec import RunSpec
from ebbtide.git.credentials import SourceError
from ebbtide.resources import names


def choose_engine(spec: RunSpec, project: Path) -> Engine:
    if spec.engine == "pulumi" or (not spec.engine and pulumi.recognises(project)):
        if spec.var_files or spec.backend_config:
            given = names.VAR_FILES if spec.var_files else names.BACKEND_CONFIG
            raise invalid(given, "has no meaning for Pulumi, which this project uses")
        return pulumi
    if not spec.engine and not tofu.recognises(project):
        raise SourceError("the project's folder has no Pulumi.yaml, *.tf or *.tofu file; check repoDir")
    if spec.pulumi_only:
        raise invalid(spec.pulumi_only, "has no meaning for OpenTofu, which this project uses")
    return tofu
