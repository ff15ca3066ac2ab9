"""Puts a run's source in the work folder. What engines left beside it, such as dependencies or state, stays."""

from pathlib import Path

from ebbtide.agent.source import git, local, tree
from ebbtide.git.credentials import Credentials, SourceError
from ebbtide.git.urls import check_folder
from ebbtide.kube.objects import Obj
from ebbtide.resources.program import programs


def prepare(spec: Obj, workdir: Path, credentials: Credentials, program: Obj | None = None) -> Path:
    """The project's folder, for a Workspace with this spec. `program` is the Program that it names."""
    root = workdir / "source"
    if repository := spec.get("git"):
        folder = check_folder(repository.get("dir", ""))
        with tree.replacing(root, keep_history=True) as files:
            git.check_out(repository, root, credentials, files)
        return _project(root, folder, "the repository", f" at {repository.get('ref') or 'HEAD'}")
    # These two are imported when needed, so that an agent with another source stays small.
    if (name := programs.named_by(spec)) or spec.get("projectInfo"):
        from ebbtide.agent.source import generated

        settings = generated.from_program(name, spec["flux"]["digest"], program) if name else spec["projectInfo"]
        return generated.write(settings, root)
    if artifact := spec.get("flux"):
        from ebbtide.agent.source import flux

        folder = check_folder(artifact.get("dir", ""))
        flux.fetch(artifact["url"], artifact["digest"], root)
        return _project(root, folder, "the artifact")
    if given := spec.get("local"):
        return local.use(given["dir"], root)
    tree.clear(root)
    if not (workdir / "workspace").is_dir():
        raise SourceError(
            "there is no source: give projectRepo, fluxSource, programRef or workspaceTemplate.spec.local"
        )
    return workdir / "workspace"


def _project(root: Path, folder: str, source: str, revision: str = "") -> Path:
    if not tree.is_inside(project := root / folder, root):
        raise SourceError(f"the folder {folder} leads outside {source}")
    if not project.is_dir():
        raise SourceError(f"{source} has no folder {folder}{revision}")
    return project
