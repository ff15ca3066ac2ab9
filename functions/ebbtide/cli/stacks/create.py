"""`ebbtide create stack`: a first manifest, from the git checkout that the user is in."""

import re
from pathlib import Path

import click
from dulwich.config import StackedConfig, apply_instead_of
from dulwich.errors import NotGitRepository
from dulwich.refs import Ref
from dulwich.repo import Repo, UnsupportedExtension, UnsupportedVersion

from ebbtide.cli.output import as_yaml, warn
from ebbtide.common.documents import located
from ebbtide.common.errors import BadInput
from ebbtide.git.urls import parse_url
from ebbtide.kube.kinds import check_namespace
from ebbtide.kube.objects import Obj, compact
from ebbtide.resources.fields import check_workspace_name
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.schema import StackSpec

_OF_TOFU = ("*.tf", "*.tofu", "*.tf.json", "*.tofu.json")


@click.group()
def create() -> None:
    """Print a manifest to start from."""


@create.command()
@click.argument("name")
@click.option("-n", "--namespace", help="The namespace to put in the manifest.")
@click.option("--stack", "stack_name", metavar="NAME", help="The Pulumi stack or the OpenTofu workspace.")
def stack(name: str, namespace: str | None, stack_name: str | None) -> None:
    """Print a Stack for the project in this folder, from its git remote, branch and path. Nothing is applied."""
    check_workspace_name(STACK.ref("default", name).name, "NAME")
    folder = Path.cwd().resolve()
    if not any(any(folder.glob(pattern)) for pattern in (*_OF_TOFU, "Pulumi.y*ml")):
        raise BadInput("this folder has no Pulumi.yaml, *.tf or *.tofu file; run this in a project's folder")
    spec = {"stack": stack_name or _only_stack(folder)} | _source(folder)
    StackSpec.read(spec, "spec")
    if parse_url(spec["projectRepo"]).scheme == "ssh":
        warn("an SSH remote needs spec.gitAuth.sshAuth")
    metadata = compact(name=name, namespace=namespace and check_namespace(namespace))
    click.echo(as_yaml([STACK.new(metadata, spec=spec)]), nl=False)


def _only_stack(folder: Path) -> str:
    """OpenTofu keeps its state in the workspace `default` unless it is told otherwise."""
    found = sorted(file.stem.partition(".")[2] for file in folder.glob("Pulumi.*.y*ml"))
    if len(found) > 1:
        raise BadInput(f"choose one of the project's stacks with --stack: {', '.join(found)}")
    return found[0] if found else "dev" if any(folder.glob("Pulumi.y*ml")) else "default"


def _source(folder: Path) -> Obj:
    try:
        repo = Repo.discover(folder)
    except NotGitRepository:
        raise BadInput("this folder is not in a git repository") from None
    except (UnsupportedExtension, UnsupportedVersion) as error:
        raise BadInput(f"this repository's format cannot be read: {error}; try a plain clone") from None
    with repo:
        config, head = repo.get_config_stack(), repo.refs.read_ref(Ref(b"HEAD")) or b""
        place = folder.relative_to(Path(repo.path).resolve())
        branch = head.removeprefix(b"ref: refs/heads/") if head.startswith(b"ref: ") else b""
        tracked = dict(repo.get_config().items((b"branch", branch)))
    followed = tracked.get(b"merge", branch).decode().removeprefix("refs/heads/")
    url = _url(config, tracked.get(b"remote"))
    return compact(
        projectRepo=url, branch=followed, commit="" if branch else head.decode(), repoDir="/".join(place.parts)
    )


def _url(config: StackedConfig, remote: bytes | None) -> str:
    sections = [(each, dict(file.items(each))) for file in reversed(config.backends) for each in file.sections()]
    urls = {name[-1]: values[b"url"] for name, values in sections if name[0] == b"remote" and b"url" in values}
    remotes = sorted(urls)
    chosen = next((each for each in (remote, b"origin") if each in remotes), remotes[0] if len(remotes) == 1 else None)
    if chosen is None:
        raise BadInput("the repository has no remote named origin, and the branch tracks none")
    url = apply_instead_of(config, urls[chosen].decode())
    if (bare := re.sub(r"(?i)^(https?://)[^/]*@", r"\1", url)) != url:
        warn("the remote's credentials are left out; put them in a Secret, and name it in spec.gitAuth")
    with located(f"the remote {chosen.decode()}"):
        parse_url(bare)
    return bare
