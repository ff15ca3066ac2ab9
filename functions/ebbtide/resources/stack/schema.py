"""The Stack kind."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ebbtide.common.model import AnyCase, BadField, Duration, Model, OpenModel, Period, Size, checked_by
from ebbtide.common.quantities import parse_requests
from ebbtide.kube.kinds import api_path
from ebbtide.kube.objects import compact
from ebbtide.resources import names
from ebbtide.resources.fields import (
    Commit,
    Condition,
    Folder,
    GitRef,
    Metadata,
    Name,
    NameOrEmpty,
    ProjectInfo,
    StackName,
    Url,
)
from ebbtide.resources.kinds import PROGRAM
from ebbtide.resources.stack.records import Mode
from ebbtide.resources.update.schema import RunAnnotations

_NOT_OPTIONS = (names.ACCEPT, names.KEEP, names.KEEP_UNTIL, names.RESTORED_FROM, names.REVISION, names.USAGE)


class SecretKey(Model):
    name: Name
    key: str
    namespace: str = ""
    """If given, it must be the Stack's own."""


class LiteralValue(Model):
    value: str


class ResourceRef(Model):
    type: str
    """`Secret` or `Literal`."""
    secret: SecretKey | None = None
    literal: LiteralValue | None = None
    env: dict[str, Any] | None = None
    """The Pulumi operator's. It is refused."""
    filesystem: dict[str, Any] | None = None
    """The Pulumi operator's. It is refused."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.type not in ("Secret", "Literal"):
            raise BadField("type", "must be Secret or Literal")
        if getattr(self, self.type.lower()) is None:
            raise BadField(self.type.lower(), f"required with type {self.type}")
        return self

    @property
    def text(self) -> str | None:
        return self.literal.value if self.type == "Literal" and self.literal else None


class SshAuth(Model):
    ssh_private_key: ResourceRef
    """The same Secret must hold the server's public key under `known_hosts`."""
    password: ResourceRef | None = None
    """The key's passphrase."""


class BasicAuth(Model):
    user_name: ResourceRef
    password: ResourceRef


class GitHubApp(Model):
    app_id: ResourceRef = Field(alias="appID")
    installation_id: ResourceRef = Field(alias="installationID")
    private_key: ResourceRef


class GitAuth(Model):
    access_token: ResourceRef | None = None
    ssh_auth: SshAuth | None = None
    basic_auth: BasicAuth | None = None
    github_app: GitHubApp | None = None

    @model_validator(mode="after")
    def _one_method(self) -> Self:
        if len(list(filter(None, (self.access_token, self.ssh_auth, self.basic_auth, self.github_app)))) > 1:
            raise ValueError("give only one of accessToken, sshAuth, basicAuth and githubApp")
        return self


class ConfigMapEntry(Model):
    name: Name
    key: str
    as_json: bool = Field(default=False, alias="json")
    """Parse the value, rather than take it as a string."""


class SourceRef(Model):
    api_version: Annotated[str, checked_by(api_path)]
    kind: str = Field(max_length=63)
    name: Name

    @property
    def is_program(self) -> bool:
        return PROGRAM.is_named_by({"apiVersion": self.api_version, "kind": self.kind})


class FluxSource(Model):
    source_ref: SourceRef
    """An object in the Stack's namespace that has a `status.artifact`."""
    dir: Folder = ""
    """The project's folder in the artifact."""


class ProgramRef(Model):
    name: Name


class Requirement(Model):
    succeeded_within_duration: Duration | None = None
    """A prerequisite whose success is older is asked to run again."""


class Prerequisite(Model):
    name: Annotated[Name, Field(max_length=names.MAX_WORKSPACE_NAME)]
    """A Stack in the same namespace."""
    requirement: Requirement | None = None


class Template(OpenModel):
    metadata: Metadata | None = None
    spec: dict[str, Any] = {}

    @model_validator(mode="after")
    def _only_labels_and_annotations(self) -> Self:
        if self.metadata and (other := compact(**self.metadata.model_extra or {})):
            raise BadField(f"metadata.{min(other)}", "only labels and annotations can be set")
        return self


class StackSpec(Model):
    stack: StackName
    """The Pulumi stack, or the OpenTofu workspace in a project's own backend."""
    project_repo: Url = ""
    """The URL of a git repository. Give one of this, `fluxSource` and `programRef`."""
    branch: GitRef = ""
    """A branch or tag to follow. Give this or `commit`."""
    commit: Commit = ""
    """A commit to stay at, as 40 hexadecimal digits."""
    repo_dir: Folder = ""
    """The project's folder in the repository."""
    shallow: bool = False
    """Fetch the commit without its history."""
    git_auth: GitAuth | None = None
    """Credentials for the repository, by one of these methods."""
    flux_source: FluxSource | None = None
    """Takes the project from an artifact of Flux."""
    program_ref: ProgramRef | None = None
    """Takes the project from a Program in the Stack's namespace."""
    backend: str = ""
    """Pulumi's state backend. A URL that may hold a password is treated as a secret."""
    config: dict[str, Any] = {}
    """Pulumi configuration, or OpenTofu variables."""
    config_ref: dict[str, ConfigMapEntry] = {}
    """Like `config`, with values from ConfigMaps."""
    secrets_ref: dict[str, ResourceRef] = {}
    """Like `config`, with values from Secrets."""
    env_refs: dict[str, ResourceRef] = {}
    """The engine's environment variables."""
    secrets_provider: str = ""
    """Pulumi's secrets provider, for a stack that is yet to be made."""
    environment: list[str] = []
    """Pulumi ESC environments to import."""
    use_local_stack_only: bool = False
    """Never create the stack in its backend."""
    targets: list[str] = []
    """Limit each run, but for the destroy, to these Pulumi URNs or OpenTofu addresses."""
    target_dependents: bool = False
    """Include what depends on `targets`."""
    prerequisites: list[Prerequisite] = []
    """Stacks that must have succeeded before this one runs."""
    continue_resync_on_commit_match: bool = False
    """Run periodically even though nothing changed."""
    resync_frequency_seconds: int = 60
    """The period of those runs and of branch polling, at least 60."""
    retry_max_backoff_duration_seconds: int = 86400
    """The longest wait before a failed run is retried."""
    retry_on_update_conflict: bool = False
    """Never give up on a state that something else has locked."""
    refresh: bool = False
    """Read the real resources before each run. OpenTofu always does."""
    expect_no_refresh_changes: bool = False
    """Fail, and change nothing, if the real resources differ from the state."""
    preview: bool = False
    """Only ever preview, and never destroy."""
    destroy_on_finalize: bool = False
    """Destroy the resources when the Stack is deleted."""
    run_program: bool = False
    """Run the program during the destroy."""
    service_account_name: str = ""
    """The identity of the workspace's pod. By default it gets an account of its own."""
    workspace_reclaim_policy: Literal["Retain", "Delete"] = "Retain"
    """Whether the workspace stays after a successful sync."""
    workspace_template: Template | None = None
    """Merged into the Stack's Workspace."""
    update_template: Template | None = None
    """Merged into each of its Updates, as far as the fields apply to that type of run."""

    access_token_secret: NameOrEmpty = ""
    """Deprecated for `envRefs`."""
    envs: list[Name] = []
    """Deprecated for `envRefs`."""
    env_secrets: list[Name] = []
    """Deprecated for `envRefs`."""
    git_auth_secret: NameOrEmpty = ""
    """Deprecated for `gitAuth`."""
    secrets: dict[str, str] = {}
    """Deprecated for `secretsRef`."""

    @model_validator(mode="after")
    def _one_revision(self) -> Self:
        sources = {"projectRepo": self.project_repo, "fluxSource": self.flux_source, "programRef": self.program_ref}
        if len(given := [field for field, source in sources.items() if source]) > 1:
            raise BadField(given[1], f"cannot be combined with {given[0]}")
        if self.project_repo and bool(self.branch) == bool(self.commit):
            raise BadField("branch", "give exactly one of branch and commit")
        if not self.project_repo and (
            self.branch or self.commit or self.repo_dir or self.git_auth or self.git_auth_secret
        ):
            raise BadField("projectRepo", "required with branch, commit, repoDir, gitAuth or gitAuthSecret")
        return self


class StackAnnotations(RunAnnotations):
    """Our additions to a Stack."""

    retain_for: Duration | None = Field(default=None, alias=names.RETAIN_FOR)
    scratch_size: Size = Field(default=None, alias=names.SCRATCH_SIZE)
    suspend: Annotated[Literal["true", "false"], AnyCase] = Field(default="false", alias=names.SUSPEND)
    sizing: Annotated[Literal["auto", "recommend", "off"], AnyCase] = Field(default="off", alias=names.SIZING)
    sizing_max: Annotated[str, checked_by(parse_requests)] | None = Field(default=None, alias=names.SIZING_MAX)
    poll_every: Period | None = Field(default=None, alias=names.POLL_EVERY)
    drift_check: Period | None = Field(default=None, alias=names.DRIFT_CHECK)
    approval: Annotated[Mode, AnyCase] = Field(default="never", alias=names.APPROVAL)
    plan_ttl: Period = Field(default="24h", alias=names.PLAN_TTL)
    cancel: str | None = Field(default=None, alias=names.CANCEL)

    @model_validator(mode="after")
    def _none_misspelt(self) -> Self:
        for key in self.model_extra or ():
            if key.startswith(names.PREFIX) and key not in _NOT_OPTIONS:
                raise BadField(key, "unknown annotation")
        return self


class CurrentUpdate(Model):
    name: str = ""
    generation: int = 0
    reconcile_request: str = ""
    commit: str = ""


class LastUpdate(Model):
    name: str = ""
    generation: int = 0
    reconcile_request: str = ""
    type: str = ""
    state: str = ""
    message: str = ""
    last_attempted_commit: str = ""
    last_successful_commit: str = ""
    last_resync_time: str = ""
    permalink: str = ""
    failures: int = 0
    """Failed retries in a row; the first failure counts as 0."""


class StackStatus(Model):
    observed_generation: int = 0
    observed_reconcile_request: str = ""
    conditions: list[Condition] = []
    current_update: CurrentUpdate | None = None
    """The run in progress."""
    last_update: LastUpdate | None = None
    """The last run that ended."""
    outputs: dict[str, Any] = {}
    """Secret ones show as `[secret]`."""
    project_info: ProjectInfo | None = None
