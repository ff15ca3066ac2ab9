"""The desired state: what a Stack's spec and annotations ask for, once checked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from ebbtide.common.documents import located
from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import Requests, parse_requests
from ebbtide.common.times import parse_duration
from ebbtide.controllers.stack import render
from ebbtide.controllers.stack.inputs import references
from ebbtide.controllers.stack.inputs.references import Reference
from ebbtide.git import globs
from ebbtide.git.urls import branch_key, is_commit
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import Obj, compact, digest
from ebbtide.kube.view import View
from ebbtide.resources import names, options, outputs
from ebbtide.resources.fields import check_workspace_name
from ebbtide.resources.kinds import PROGRAM
from ebbtide.resources.stack.records import MODES, Mode, strictest
from ebbtide.resources.stack.schema import SourceRef, StackAnnotations, StackSpec
from ebbtide.resources.stack.view import Edge, StackView
from ebbtide.resources.workspace.schema import SOURCES, GitSource, check_spec

SHORTEST_PERIOD = 60
#: The record of their digests must fit a condition.
_MAX_SOURCES, _MAX_SOURCE_NAMES = 250, 10_000
# Each Stack has some of these, and comparing them would only cost time.
_SPELT_RIGHT = {value for value in vars(names).values() if isinstance(value, str)}
#: A source that can change while the Stack does not.
Origin = GitSource | SourceRef


@dataclass(frozen=True)
class Desired:
    spec: StackSpec
    #: The Workspace, with its origin not yet resolved.
    workspace: Obj
    git: GitSource | None
    update_type: str
    suspended: bool
    #: How long the workspace stays after a successful run. None keeps it.
    retain_for: float | None
    inline_secrets: Obj | None = None
    poll_every: float | None = None
    drift_check: float | None = None
    sizing: str = "off"
    sizing_max: Requests = field(default_factory=dict)
    own_approval: Mode = "never"
    #: That of the namespace. It is read only for a Stack that is free to run.
    floor: Mode = "never"
    plan_ttl: float = 0
    #: The Secrets and ConfigMaps that the Workspace names, but for the one that is made from the Stack itself.
    references: Sequence[Reference] = ()
    #: From the repository's root.
    globs: list[str] = field(default_factory=list)
    var_files: Sequence[str] = ()
    backend_config: Sequence[str] = ()

    @property
    def inputs(self) -> list[Reference]:
        """Those whose values have a say in what a run does."""
        return [each for each in self.references if not each.is_login]

    @property
    def upstream(self) -> dict[str, Edge]:
        """The Stacks that come before it. A name may stand for none, as any Secret can be called `NAME-outputs`."""
        producers = filter(None, (outputs.producer_of(each.source.name) for each in self.inputs))
        given = dict.fromkeys((each.name for each in self.spec.prerequisites), Edge.PREREQUISITE)
        return given | dict.fromkeys(producers, Edge.OUTPUTS)

    @property
    def named_files(self) -> dict[str, str]:
        return options.named_files(self.var_files, self.backend_config)

    @property
    def approval(self) -> Mode:
        return strictest(self.own_approval, self.floor)

    @property
    def plans_first(self) -> bool:
        return self.approval != "never" and self.update_type in ("up", "destroy")

    @property
    def period(self) -> int:
        return max(self.spec.resync_frequency_seconds, SHORTEST_PERIOD)

    @property
    def follows_branch(self) -> bool:
        return self.git is not None and not is_commit(self.git.ref)

    @property
    def origin(self) -> Origin | None:
        if program := self.spec.program_ref:
            return SourceRef(apiVersion=PROGRAM.api_version, kind=PROGRAM.name, name=program.name)
        if flux := self.spec.flux_source:
            return flux.source_ref
        return self.git if self.follows_branch else None

    @property
    def source_key(self) -> str | None:
        if isinstance(origin := self.origin, GitSource):
            return branch_key(origin.url, origin.ref)
        return published_key(origin.kind, origin.name) if origin else None

    def workspace_at(self, revision: str, artifact: Obj | None = None) -> Obj:
        spec = self.workspace["spec"]
        if self.git:
            spec = spec | {"git": spec["git"] | {"ref": revision}}
        elif artifact:
            spec = spec | {"flux": artifact | compact(dir=self.spec.flux_source and self.spec.flux_source.dir)}
        return self.workspace | {"spec": spec}

    def workspace_without_source(self, project: Obj) -> Obj:
        spec = {key: value for key, value in self.workspace["spec"].items() if key not in SOURCES}
        return self.workspace | {"spec": spec | {"projectInfo": project}}


def read_desired(stack: StackView) -> Desired:
    """Raises BadInput, naming the field."""
    check_workspace_name(stack.name)
    spec, extras = StackSpec.read(stack.spec, "spec"), StackAnnotations.of(stack.raw)
    retain_for = _seconds(extras.retain_for)
    if retain_for is None and spec.workspace_reclaim_policy == "Delete":
        retain_for = 0
    workspace = render.workspace(stack, spec, reclaimable=retain_for is not None and not stack.is_deleting)
    git = check_spec(workspace["spec"], "spec.workspaceTemplate.spec").git
    if (spec.flux_source or spec.program_ref) and (other := workspace["spec"].keys() & SOURCES):
        raise BadInput(f"spec.workspaceTemplate.spec.{min(other)}: cannot be combined with fluxSource or programRef")
    if spec.program_ref and extras.engine not in (None, "pulumi"):
        raise BadInput("spec.programRef: has no meaning for OpenTofu, which the engine annotation selects")
    with located(f"metadata.annotations.{names.PATHS}"):
        paths = [globs.from_root(each, git.dir if git else "") for each in options.entries(extras.paths)]
    found = [
        each for each in references.find(workspace["spec"]) if each.source != (SECRET, names.inline_secrets(stack.name))
    ]
    sources = {each.source.name for each in found}
    if len(sources) > _MAX_SOURCES or sum(map(len, sources)) > _MAX_SOURCE_NAMES:
        raise BadInput(f"spec: names over {_MAX_SOURCES} Secrets and ConfigMaps, or too many with long names")
    return Desired(
        spec,
        workspace,
        git,
        render.update_spec(stack, spec)["type"],
        extras.suspend == "true",
        retain_for,
        render.inline_secrets(stack, spec),
        _seconds(extras.poll_every),
        _seconds(extras.drift_check),
        extras.sizing,
        parse_requests(extras.sizing_max) if extras.sizing_max else {},
        own_approval=approval_of(stack),
        plan_ttl=parse_duration(extras.plan_ttl),
        references=found,
        globs=paths,
        var_files=options.entries(extras.var_files),
        backend_config=options.backend_config(extras.backend_config),
    )


def desired_or_error(stack: StackView) -> Desired | BadInput:
    try:
        return read_desired(stack)
    except BadInput as error:
        return error


def approval_of(owner: View) -> Mode:
    """Of a Stack or a Namespace. Who asks for it must not be left without, so a label counts too. Raises BadInput."""
    named = f"the {owner.kind.name} {owner.name}"
    for key in (*owner.annotations, *owner.labels):
        if key not in _SPELT_RIGHT and get_close_matches(key.lower(), [names.APPROVAL], cutoff=0.85):
            raise BadInput(f"{named} has {key}; did you mean {names.APPROVAL}?")
    given = {each.get(names.APPROVAL, "never").strip().lower() for each in (owner.annotations, owner.labels)}
    if given - set(MODES):
        raise BadInput(f"{names.APPROVAL} of {named}: must be one of {', '.join(MODES)}")
    return strictest(*(mode for mode in MODES if mode in given))


def published_key(kind: str, name: str) -> str:
    """With no namespace, which a poll takes from each Stack."""
    return digest(kind.lower(), name, length=32)


def _seconds(duration: str | None) -> float | None:
    return None if duration is None else parse_duration(duration)
