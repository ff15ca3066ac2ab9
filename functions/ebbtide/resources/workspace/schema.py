"""The Workspace kind."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ebbtide.common.model import BadField, Model, OpenModel, Quantity
from ebbtide.kube.merge import merge
from ebbtide.resources.fields import Condition, Folder, GitRef, Metadata, Name, ProjectInfo, StackName, Url

SOURCES = ("git", "flux", "local", "projectInfo")


class KeySelector(Model):
    name: Name
    key: str
    optional: bool = False


class Named(OpenModel):
    name: Name


class EnvSource(OpenModel):
    secret_key_ref: KeySelector | None = None
    config_map_key_ref: KeySelector | None = None


class EnvVar(Model):
    name: str
    value: str = ""
    value_from: EnvSource | None = None


class EnvFrom(Model):
    prefix: str = ""
    secret_ref: Named | None = None
    config_map_ref: Named | None = None


class Resources(Model):
    requests: dict[str, Quantity] = {}
    limits: dict[str, Quantity] = {}
    claims: list[dict[str, Any]] = []


class Mount(OpenModel):
    mount_path: str


class Container(OpenModel):
    name: str
    env: list[EnvVar] = []
    env_from: list[EnvFrom] = []
    resources: Resources | None = None
    volume_mounts: list[Mount] = []


class PodSpec(OpenModel):
    containers: list[Container] = []
    init_containers: list[Container] = []
    volumes: list[Named] = []
    resources: Resources | None = None
    service_account_name: str = ""


class PodTemplate(Model):
    metadata: Metadata | None = None
    spec: PodSpec | None = None


class ServiceTemplate(Model):
    metadata: Metadata | None = None


class GitHubApp(Model):
    app_id: KeySelector = Field(alias="appID")
    installation_id: KeySelector = Field(alias="installationID")
    private_key: KeySelector


class GitAuth(Model):
    token: KeySelector | None = None
    username: KeySelector | None = None
    password: KeySelector | None = None
    """With `username`, the password; with `sshPrivateKey`, its passphrase."""
    ssh_private_key: KeySelector | None = None
    """The same Secret must hold the server's public key under `known_hosts`."""
    github_app: GitHubApp | None = None


class GitSource(Model):
    url: Url = Field(min_length=1)
    ref: GitRef = ""
    """A commit, branch or tag. The default is the remote's HEAD."""
    dir: Folder = ""
    """The project's folder in the repository."""
    shallow: bool = False
    """Fetch the commit without its history."""
    auth: GitAuth | None = None


class FluxSource(Model):
    url: str = Field(min_length=1)
    """Of a tar.gz file; or `program:NAME` for a Program."""
    digest: str = Field(min_length=1)
    """Of that file, such as `sha256:HEX`."""
    dir: Folder = ""
    """The project's folder in the artifact."""


class LocalSource(Model):
    dir: str
    """An absolute path in the workspace's image."""

    @model_validator(mode="after")
    def _absolute(self) -> Self:
        if not self.dir.startswith("/") or not self.dir.isprintable():
            raise BadField("dir", "must be an absolute path")
        return self


class ValueFrom(Model):
    env: str = ""
    """A variable of the pod."""
    path: str = ""
    """A file in the pod."""
    as_json: bool = Field(default=False, alias="json")
    """Parse the value, rather than take it as a string."""


class ConfigItem(Model):
    key: str
    value: Any = None
    value_from: ValueFrom | None = None
    secret: bool = False
    path: bool = False
    """The key is a path, such as `servers[0].name`."""


class WorkspaceStack(Model):
    name: StackName
    create: bool = True
    """Create the stack in its backend if it is not there."""
    config: list[ConfigItem] = []
    """Pulumi configuration, or OpenTofu variables."""
    secrets_provider: str = ""
    """For Pulumi, when the stack is made."""
    environment: list[str] = []
    """Pulumi ESC environments to import."""


class WorkspaceSpec(Model):
    git: GitSource | None = None
    """Give at most one of `git`, `flux`, `local` and `projectInfo`."""
    flux: FluxSource | None = None
    local: LocalSource | None = None
    project_info: ProjectInfo | None = None
    """A Pulumi project with no program, which is enough for a destroy."""
    stacks: list[WorkspaceStack] = []
    """Settings for the stacks that Updates name."""
    image: str = ""
    """Must hold the engine."""
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] | None = None
    service_account_name: str = ""
    """The pod's identity. By default the workspace gets an account of its own."""
    security_profile: Literal["restricted", "baseline"] = "restricted"
    """The Pod Security level that the pod meets."""
    env: list[EnvVar] = []
    """As for a container."""
    env_from: list[EnvFrom] = []
    """As for a container."""
    resources: Resources | None = None
    """Of the main container."""
    pod_template: dict[str, Any] | None = None
    """A strategic merge patch over the pod. The main container is named `pulumi`."""
    service_template: ServiceTemplate | None = None
    """Gives the pod a headless Service, with these labels and annotations. `{}` will do."""
    pulumi_log_level: int = 0
    """Pulumi's `--verbose`."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = zip(SOURCES, (self.git, self.flux, self.local, self.project_info), strict=True)
        if len(given := [name for name, source in sources if source]) > 1:
            raise BadField(given[1], f"cannot be combined with a {given[0]} source")
        return self


def check_spec(spec: object, path: str) -> WorkspaceSpec:
    checked = WorkspaceSpec.read(spec, path)
    PodTemplate.read(merge({}, checked.pod_template or {}, f"{path}.podTemplate"), f"{path}.podTemplate")
    return checked


class WorkspaceStatus(Model):
    observed_generation: int = 0
    conditions: list[Condition] = []
    address: str = ""
    """Only the Pulumi operator sets this."""
    pulumi_version: str = ""
    """Only the Pulumi operator sets this."""
