"""Where a Workspace's spec says that its project comes from."""

from dataclasses import dataclass

from ebbtide.kube.objects import Obj
from ebbtide.resources.program import programs


@dataclass(frozen=True)
class GitSource:
    url: str
    ref: str
    folder: str
    shallow: bool
    #: For `read_credentials`.
    auth: Obj | None


@dataclass(frozen=True)
class FluxSource:
    url: str
    digest: str
    folder: str


@dataclass(frozen=True)
class ProgramSource:
    name: str
    digest: str


@dataclass(frozen=True)
class ProjectInfoSource:
    #: All that its Pulumi.yaml says.
    settings: Obj


@dataclass(frozen=True)
class LocalSource:
    folder: str


Source = GitSource | FluxSource | ProgramSource | ProjectInfoSource | LocalSource


def source_of(spec: Obj) -> Source | None:
    if git := spec.get("git"):
        ref = git.get("ref") or "HEAD"
        return GitSource(git["url"], ref, git.get("dir", ""), git.get("shallow", False), git.get("auth"))
    if name := programs.named_by(spec):
        return ProgramSource(name, spec["flux"]["digest"])
    if info := spec.get("projectInfo"):
        return ProjectInfoSource(info)
    if flux := spec.get("flux"):
        return FluxSource(flux["url"], flux["digest"], flux.get("dir", ""))
    return LocalSource(local["dir"]) if (local := spec.get("local")) else None
