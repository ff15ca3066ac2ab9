"""Puts a run's source in the work folder. What engines left beside it, such as dependencies or state, stays."""

from pathlib import Path

from ebbtide.agent.run.spec import RunSpec
from ebbtide.agent.sources import git, local, tree, uses
from ebbtide.agent.sources.spec import FluxSource, GitSource, LocalSource, ProgramSource, ProjectInfoSource, Source
from ebbtide.git import globs
from ebbtide.git.credentials import Credentials, SourceError
from ebbtide.git.urls import check_folder
from ebbtide.kube.objects import Obj
from ebbtide.resources.update.records import Files


def prepare(source: Source | None, workdir: Path, credentials: Credentials, program: Obj | None = None) -> Path:
    """The project's folder. `program` is the Program that a ProgramSource names."""
    root = workdir / "source"
    if isinstance(source, GitSource):
        folder = check_folder(source.folder)
        with tree.replacing(root, keep_history=True) as files:
            lacking = git.check_out(source, root, credentials, files)
        _check_submodules(lacking, root, folder)
        return _project(root, folder, "the repository", f" at {source.ref}")
    # These two are imported when needed, so that an agent with another source stays small.
    if isinstance(source, ProgramSource | ProjectInfoSource):
        from ebbtide.agent.sources import generated

        settings = generated.from_program(source, program) if isinstance(source, ProgramSource) else source.settings
        return generated.write(settings, root)
    if isinstance(source, FluxSource):
        from ebbtide.agent.sources import flux

        folder = check_folder(source.folder)
        flux.fetch(source.url, source.digest, root)
        return _project(root, folder, "the artifact")
    if isinstance(source, LocalSource):
        return local.use(source.folder, root)
    tree.clear(root)
    if not (workdir / "workspace").is_dir():
        raise SourceError(
            "there is no source: give projectRepo, fluxSource, programRef or workspaceTemplate.spec.local"
        )
    return workdir / "workspace"


def files_used(source: GitSource, workdir: Path, spec: RunSpec, mentioned: str) -> Files | None:
    """None if any file may matter. `mentioned` is text that may name more, such as the config."""
    root, folder = workdir / "source", check_folder(source.folder)
    if (paths := uses.paths(root, folder, spec.named_files, mentioned)) == uses.EVERYTHING:
        return None
    given = [globs.from_root(each, folder) for each in spec.globs]
    commit, digest = git.digest_at_head(root, paths, given)
    return Files(commit, paths, given, digest)


def _check_submodules(lacking: dict[str, str], root: Path, folder: str) -> None:
    """One that the project does not use may stay away."""
    for path, why in lacking.items():
        if uses.names_folder(root, folder, path):
            raise SourceError(f"cannot fetch the submodule {path}: {why}")


def _project(root: Path, folder: str, source: str, revision: str = "") -> Path:
    if not tree.is_inside(project := root / folder, root):
        raise SourceError(f"the folder {folder} leads outside {source}")
    if not project.is_dir():
        raise SourceError(f"{source} has no folder {folder}{revision}")
    return project
