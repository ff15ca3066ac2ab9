"""What a project's Pulumi.yaml says."""

from dataclasses import dataclass
from pathlib import Path

from ebbtide.agent.run.failure import RunFailed
from ebbtide.git.credentials import SourceError
from ebbtide.kube.objects import dig
from ebbtide.resources.update import runs

_ENDINGS = ("yaml", "yml", "json")


@dataclass(frozen=True)
class Project:
    name: str
    runtime: str
    backend_url: str | None
    stack_config_folder: Path

    def stack_files(self, stack: str) -> list[Path]:
        """Where a stack's settings may be."""
        return [self.stack_config_folder / f"Pulumi.{stack}.{end}" for end in _ENDINGS]


def project_file(folder: Path) -> Path | None:
    return next((path for end in _ENDINGS if (path := folder / f"Pulumi.{end}").is_file()), None)


def read_project(folder: Path) -> Project:
    import yaml  # Imported here so that an agent which runs OpenTofu stays small.

    if (path := project_file(folder)) is None:
        raise SourceError("the project's folder has no Pulumi.yaml; check repoDir")
    try:
        found = yaml.safe_load(path.read_bytes())
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise RunFailed(runs.FAILED, f"{path.name} is not valid YAML: {error}") from None
    settings = found if isinstance(found, dict) else {}
    return Project(
        name=str(settings.get("name", "")),
        runtime=str(dig(settings, "runtime", "name") or settings.get("runtime") or ""),
        backend_url=dig(settings, "backend", "url"),
        stack_config_folder=folder / str(settings.get("stackConfigDir", "")),
    )
