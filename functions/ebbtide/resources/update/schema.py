"""The Update kind."""

from typing import Annotated, Literal, Self

from pydantic import Field

from ebbtide.common.errors import BadInput
from ebbtide.common.model import AnyCase, Duration, Model, OpenModel, checked_by
from ebbtide.kube.objects import Obj, dig
from ebbtide.resources import names, options
from ebbtide.resources.fields import Condition, Name, ProjectInfo, StackName, check_workspace_name

# Leaves room for the suffixes of its Secrets.
_MAX_NAME = 230


class UpdateSpec(Model):
    workspace_name: Name
    """The Workspace to run in."""
    stack_name: StackName
    """The Pulumi stack, or the OpenTofu workspace in a project's own backend."""
    type: Literal["up", "preview", "refresh", "destroy"]
    ttl_after_completed: Duration | None = None
    """How long the Update, its log and its outputs stay after it completes. Unset keeps them."""
    refresh: bool = False
    """Read the real resources first. OpenTofu always does."""
    parallel: int = 0
    """Resource operations at once. Otherwise the engine's default."""
    message: str = ""
    """For Pulumi's history of the stack, or OpenTofu's log."""
    expect_no_changes: bool = False
    """Fail if the run would change anything."""
    replace: list[str] = []
    """Resources to replace, named as for `target`."""
    target: list[str] = []
    """Pulumi URNs, or OpenTofu addresses."""
    target_dependents: bool = False
    """Include what depends on `target`."""
    continue_on_error: bool = False
    """After a failure, go on with independent resources. OpenTofu always does."""
    remove: bool = False
    """After a destroy, remove the stack from its backend too."""
    run_program: bool = False
    """Run Pulumi's program for a destroy or a refresh too."""


class RunAnnotations(OpenModel):
    """Our additions to an Update. Those of its Workspace apply where it has none."""

    engine: Annotated[Literal["pulumi", "tofu", "opentofu"], AnyCase] | None = Field(default=None, alias=names.ENGINE)
    deadline: Duration | None = Field(default=None, alias=names.DEADLINE)
    var_files: Annotated[str, checked_by(options.entries)] = Field(default="", alias=names.VAR_FILES)
    backend_config: Annotated[str, checked_by(options.backend_config)] = Field(default="", alias=names.BACKEND_CONFIG)
    paths: Annotated[str, checked_by(options.entries)] = Field(default="", alias=names.PATHS)
    provider_cache: Name | None = Field(default=None, alias=names.PROVIDER_CACHE)

    @classmethod
    def of(cls, obj: Obj) -> Self:
        return cls.read(dig(obj, "metadata", "annotations") or {}, "metadata.annotations")


def problem_with(update: Obj) -> str | None:
    try:
        RunAnnotations.of(update)
        check_workspace_name(UpdateSpec.read(update.get("spec", {}), "spec").workspace_name, "spec.workspaceName")
    except BadInput as error:
        return str(error)
    return f"metadata.name: at most {_MAX_NAME} characters" if len(update["metadata"]["name"]) > _MAX_NAME else None


class UpdateStatus(Model):
    observed_generation: int = 0
    conditions: list[Condition] = []
    start_time: str = ""
    end_time: str = ""
    message: str = ""
    outputs: str = ""
    """The name of the Secret that holds the outputs."""
    permalink: str = ""
    project_info: ProjectInfo | None = None
