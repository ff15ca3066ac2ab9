"""CustomResourceDefinitions, generated from the models."""

from collections.abc import Sequence

from ebbtide.common.model import Model
from ebbtide.kube.kinds import CRD, Kind
from ebbtide.kube.objects import Obj, compact
from ebbtide.resources import narrowing
from ebbtide.resources.cleanup.deletion import DeletionSpec
from ebbtide.resources.cleanup.schema import CleanupSpec, CleanupStatus
from ebbtide.resources.kinds import (
    CHECKPOINT,
    CLEANUP_POLICY,
    DELETION,
    PROGRAM,
    SCRATCH_POLICY,
    SCRATCH_PRESSURE,
    STACK,
    STACK_PLAN,
    UPDATE,
    WORKSPACE,
)
from ebbtide.resources.plan.schema import PlanSpec, PlanStatus
from ebbtide.resources.program.schema import ProgramBody, ProgramStatus
from ebbtide.resources.scratch.schema import PressureSpec, PressureStatus, ScratchSpec, ScratchStatus
from ebbtide.resources.sizing.schema import CheckpointSpec
from ebbtide.resources.stack.schema import StackSpec, StackStatus
from ebbtide.resources.update.schema import UpdateSpec, UpdateStatus
from ebbtide.resources.workspace.schema import WorkspaceSpec, WorkspaceStatus

#: Those that we define.
KINDS = (
    *(STACK, PROGRAM, WORKSPACE, UPDATE, STACK_PLAN),
    *(CLEANUP_POLICY, DELETION, SCRATCH_POLICY, SCRATCH_PRESSURE, CHECKPOINT),
)
_OPEN = {"x-kubernetes-preserve-unknown-fields": True}
_COUNTS = ("scanned", "matched", "deleted")


def definitions() -> list[Obj]:
    stack = [
        _column("Ready", _condition("Ready", "status")),
        _column("Reconciling", _condition("Reconciling", "reason")),
        _column("Stalled", _condition("Stalled", "reason")),
        _column("Held", _condition("AwaitingApproval", "reason")),
        _column("Workspace", _condition("WorkspaceReclaimed", "reason")),
        _column("Last Update", ".status.lastUpdate.state"),
        _column("Last Commit", ".status.lastUpdate.lastAttemptedCommit", wide=True),
        _column("Message", _condition("Ready", "message"), wide=True),
    ]
    workspace = [
        _column("Ready", _condition("Ready", "status")),
        _column("Reason", _condition("Ready", "reason")),
        _column("Image", ".spec.image", wide=True),
        _column("Message", _condition("Ready", "message"), wide=True),
    ]
    update = [
        _column("Workspace", ".spec.workspaceName"),
        _column("Type", ".spec.type"),
        _column("Progressing", _condition("Progressing", "status")),
        _column("Result", _condition("Failed", "reason")),
        _column("Message", ".status.message", wide=True),
    ]
    plan = [
        _column("Summary", ".status.plan.summary"),
        _column("Decision", ".spec.decision"),
        _column("By", ".spec.by"),
        _column("Accepted", _condition("Accepted", "status")),
    ]
    cleanup = [
        _column("Ready", _condition("Ready", "status")),
        _column("Reason", _condition("Ready", "reason")),
        _column("Dry Run", ".spec.dryRun") | {"type": "boolean"},
        *(_column(count.title(), f".status.lastSweep.{count}") | {"type": "integer"} for count in _COUNTS),
        _column("Last Sweep", ".status.lastSweep.finishedAt") | {"type": "date"},
        _column("Message", _condition("Ready", "message"), wide=True),
    ]
    scratch = [
        _column("Ready", _condition("Ready", "status")),
        _column("Reason", _condition("Ready", "reason")),
        _column("Mode", ".spec.mode"),
        _column("Nodes", ".status.nodes") | {"type": "integer"},
        _column("Message", _condition("Ready", "message"), wide=True),
    ]
    pressure = [
        *(_column(field.title(), f".status.{field}") for field in ("policy", "reason", "pod")),
        _column("Message", ".status.message", wide=True),
    ]
    return [
        _also_served(_definition(STACK, _of(StackSpec), _of(StackStatus), stack), "v1alpha1"),
        _definition(PROGRAM, _of(ProgramBody), _of(ProgramStatus), [], body="program"),
        _definition(WORKSPACE, _of(WorkspaceSpec), _of(WorkspaceStatus), workspace),
        _definition(UPDATE, _of(UpdateSpec), _of(UpdateStatus), update),
        _definition(STACK_PLAN, _of(PlanSpec), _of(PlanStatus), plan),
        _policy(CLEANUP_POLICY, CleanupSpec, CleanupStatus, cleanup, narrowing.CLEANUP),
        _definition(DELETION, _of(DeletionSpec), None, []),
        _policy(SCRATCH_POLICY, ScratchSpec, ScratchStatus, scratch, narrowing.SCRATCH),
        _definition(SCRATCH_PRESSURE, _of(PressureSpec), _of(PressureStatus), pressure),
        _definition(CHECKPOINT, _of(CheckpointSpec), None, []),
    ]


def _definition(kind: Kind, spec: Obj, status: Obj | None, columns: list[Obj], body: str = "spec") -> Obj:
    version = {
        "name": kind.api_version.rpartition("/")[2],
        "served": True,
        "storage": True,
        **({"subresources": {"status": {}}} if status else {}),
        "additionalPrinterColumns": [*columns, _column("Age", ".metadata.creationTimestamp") | {"type": "date"}],
        "schema": {"openAPIV3Schema": {"type": "object", "properties": {body: spec} | compact(status=status)}},
    }
    names: Obj = {"kind": kind.name, "plural": kind.plural, "singular": kind.name.lower()}
    if kind != DELETION:  # There may be many thousands.
        names |= {"categories": ["pulumi" if kind.group.endswith("pulumi.com") else "ebbtide"]}
    scope = "Namespaced" if kind.namespaced else "Cluster"
    return CRD.new(
        {"name": f"{kind.plural}.{kind.group}"},
        spec={"group": kind.group, "scope": scope, "names": names, "versions": [version]},
    )


def _policy(
    kind: Kind, spec: type[Model], status: type[Model], columns: list[Obj], narrowings: Sequence[narrowing.Narrowing]
) -> Obj:
    definition = _definition(kind, _with_nulls(_unpruned(_of(spec))), _of(status), columns)
    (version,) = definition["spec"]["versions"]
    version["schema"]["openAPIV3Schema"]["x-kubernetes-validations"] = [each.validation() for each in narrowings]
    return definition


def _also_served(definition: Obj, version: str) -> Obj:
    """With the same schema, so that nothing is lost on the way through it."""
    (stored,) = definition["spec"]["versions"]
    older = stored | {"name": version, "storage": False}
    return definition | {"spec": definition["spec"] | {"versions": [stored, older]}}


def _of(model: type[Model]) -> Obj:
    schema = model.model_json_schema()
    return _structural(schema, schema.get("$defs", {}))


def _structural(schema: Obj, shared: Obj) -> Obj:
    """Kubernetes allows no references or unions. Defaults stay out, so that stored objects hold what users wrote."""
    described = {key: schema[key] for key in ("description",) if key in schema}
    if "$ref" in schema:
        return _structural(shared[schema["$ref"].rpartition("/")[2]], shared) | described
    if "anyOf" in schema:
        first, *others = [option for option in schema["anyOf"] if option.get("type") != "null"]
        return (_OPEN if others else _structural(first, shared)) | described
    result = {key: schema[key] for key in ("type", "enum", "required") if key in schema} | described
    extra = schema.get("additionalProperties")
    if schema.get("properties"):  # The API server drops an empty set, after which an apply would conflict.
        result["properties"] = {name: _structural(field, shared) for name, field in schema["properties"].items()}
    if "items" in schema:
        result["items"] = _structural(schema["items"], shared)
    if isinstance(extra, dict):
        result["additionalProperties"] = _structural(extra, shared)
    return result | _OPEN if extra is True or "type" not in schema else result


def _unpruned(schema: Obj) -> Obj:
    """The API server would drop a misspelt `dryRun` or `olderThan` in silence. Kept, it stalls the policy."""
    if "properties" not in schema:
        return schema
    return schema | _OPEN | {"properties": {name: _unpruned(field) for name, field in schema["properties"].items()}}


def _with_nulls(schema: Obj) -> Obj:
    """The API server would drop an empty selector, which leaves everything selected. Kept, it stalls the policy."""

    def kept(part: Obj) -> Obj:
        return _with_nulls(part) | {"nullable": True}

    fields = {name: kept(field) for name, field in schema.get("properties", {}).items()}
    values = schema.get("additionalProperties")
    return schema | compact(properties=fields, additionalProperties=values and kept(values))


def _column(name: str, path: str, *, wide: bool = False) -> Obj:
    # The API server drops a priority of 0, after which a server-side apply of the same manifest would conflict.
    return {"name": name, "type": "string", "jsonPath": path} | ({"priority": 1} if wide else {})


def _condition(type_: str, field: str) -> str:
    return f'.status.conditions[?(@.type=="{type_}")].{field}'
