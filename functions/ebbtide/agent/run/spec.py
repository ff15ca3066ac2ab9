"""What an Update and its Workspace ask of one run. The functions have validated both, and the agent has no schema."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from ebbtide.agent.run.failure import invalid
from ebbtide.common.times import parse_duration
from ebbtide.kube.objects import Obj
from ebbtide.resources import names, options
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView


@dataclass(frozen=True)
class ValueFrom:
    env: str
    path: str
    is_json: bool


@dataclass(frozen=True)
class ConfigItem:
    key: str
    value: Any = field(repr=False)
    value_from: ValueFrom | None
    secret: bool
    path: bool

    @classmethod
    def of(cls, item: Obj) -> Self:
        given = item.get("valueFrom")
        source = ValueFrom(given.get("env", ""), given.get("path", ""), given.get("json", False)) if given else None
        return cls(item["key"], item.get("value"), source, item.get("secret", False), item.get("path", False))


@dataclass(frozen=True)
class RunSpec:
    # From the Update's spec.
    type: str
    stack_name: str
    refresh: bool = False
    parallel: int = 0
    message: str = ""
    expect_no_changes: bool = False
    replace: Sequence[str] = ()
    target: Sequence[str] = ()
    target_dependents: bool = False
    continue_on_error: bool = False
    remove: bool = False
    run_program: bool = False

    # From the Workspace's spec.
    config: Sequence[ConfigItem] = ()
    may_create_stack: bool = True
    secrets_provider: str = ""
    environments: Sequence[str] = ()
    log_level: int = 0
    #: False for a projectInfo source.
    has_program: bool = True

    # From annotations.
    engine: str = ""
    #: In seconds. Zero means none.
    deadline: float = 0
    expects_no_refresh_changes: bool = False
    var_files: Sequence[str] = ()
    backend_config: Sequence[str] = ()
    #: As they were typed.
    globs: Sequence[str] = ()
    #: The fields of the Stack that only Pulumi can honour, in words.
    pulumi_only: str = ""
    #: Whether it stops once it has published its plan.
    publishes_plan: bool = False
    #: Whether it must do what a plan that was published earlier says.
    applies_plan: bool = False
    #: For the preview of another revision: the Stack whose state it reads.
    state_of: str = ""

    @classmethod
    def of(cls, workspace: WorkspaceView, update: UpdateView) -> Self:
        def option(key: str) -> str:
            return update.annotations.get(key) or workspace.annotations.get(key, "")

        asked = update.spec
        stack: Obj = next((each for each in workspace.spec.get("stacks", ()) if each["name"] == update.stack_name), {})
        return cls(
            type=update.operation,
            stack_name=update.stack_name,
            refresh=asked.get("refresh", False),
            parallel=asked.get("parallel", 0),
            message=asked.get("message", ""),
            expect_no_changes=asked.get("expectNoChanges", False),
            replace=tuple(asked.get("replace", ())),
            target=tuple(asked.get("target", ())),
            target_dependents=asked.get("targetDependents", False),
            continue_on_error=asked.get("continueOnError", False),
            remove=asked.get("remove", False),
            run_program=asked.get("runProgram", False),
            config=tuple(map(ConfigItem.of, stack.get("config", ()))),
            may_create_stack=stack.get("create", True),
            secrets_provider=stack.get("secretsProvider", ""),
            environments=tuple(stack.get("environment", ())),
            log_level=workspace.spec.get("pulumiLogLevel", 0),
            has_program=not workspace.spec.get("projectInfo"),
            engine=option(names.ENGINE).strip().lower(),
            deadline=parse_duration(option(names.DEADLINE) or "0"),
            expects_no_refresh_changes=update.annotations.get(names.EXPECTS_NO_REFRESH_CHANGES) == "true",
            var_files=options.entries(option(names.VAR_FILES)),
            backend_config=options.backend_config(option(names.BACKEND_CONFIG)),
            globs=options.entries(option(names.PATHS)),
            pulumi_only=workspace.annotations.get(names.PULUMI_ONLY, ""),
            publishes_plan=update.is_plan,
            applies_plan=bool(update.applies),
            state_of=workspace.state_of,
        )

    @property
    def short_stack_name(self) -> str:
        """Without Pulumi's organisation and project."""
        return self.stack_name.rpartition("/")[2]

    @property
    def named_files(self) -> dict[str, str]:
        return options.named_files(self.var_files, self.backend_config)

    @property
    def only_plans(self) -> bool:
        return self.type == "preview" or self.publishes_plan

    @property
    def destroys(self) -> bool:
        return self.type == "destroy" and not self.only_plans

    def check(self) -> None:
        """Refuses what no engine can honour.

        A Stack's updateTemplate reaches Updates of every type, so a field that is harmless to pass over is allowed.
        """
        if self.state_of and self.type != "preview":
            raise invalid("spec.type", f"must be preview in a Workspace with {names.STATE_OF}")
        if self.type == "destroy" and self.expect_no_changes:
            raise invalid("spec.expectNoChanges", "has no meaning for a destroy")
        if self.type == "destroy" and self.remove and self.target:
            raise invalid("spec.remove", "cannot be combined with target, which leaves resources in the stack")
        if self.type == "refresh" and self.replace:
            raise invalid("spec.replace", "has no meaning for a refresh")
        for path, entries in (("spec.target", self.target), ("spec.replace", self.replace)):
            if not all(name.strip() and "\0" not in name for name in entries):
                raise invalid(path, "has an entry that is empty or holds a NUL character")
        if "\0" in self.message:
            raise invalid("spec.message", "holds a NUL character")
