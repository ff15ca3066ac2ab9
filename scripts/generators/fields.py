"""docs/reference/fields.md, from the CRDs' models."""

import json
from collections.abc import Iterator, Sequence

from ebbtide.common.model import Model
from ebbtide.kube import kinds
from ebbtide.kube.objects import Obj
from ebbtide.resources.cleanup import deletion
from ebbtide.resources.cleanup import schema as cleanup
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
from ebbtide.resources.plan import schema as plan
from ebbtide.resources.program import schema as program
from ebbtide.resources.scratch import schema as scratch
from ebbtide.resources.sizing import schema as sizing
from ebbtide.resources.stack import schema as stack
from ebbtide.resources.update import schema as update
from ebbtide.resources.workspace import schema as workspace
from generators.markdown import code, table

_KINDS: list[tuple[kinds.Kind, str, dict[str, type[Model]]]] = [
    (STACK, "stacks.md", {"spec": stack.StackSpec, "status": stack.StackStatus}),
    (WORKSPACE, "workspaces.md", {"spec": workspace.WorkspaceSpec, "status": workspace.WorkspaceStatus}),
    (UPDATE, "engines.md", {"spec": update.UpdateSpec, "status": update.UpdateStatus}),
    (STACK_PLAN, "../guides/approval.md", {"spec": plan.PlanSpec, "status": plan.PlanStatus}),
    (PROGRAM, "sources.md#programs", {"program": program.ProgramBody, "status": program.ProgramStatus}),
    (CLEANUP_POLICY, "cleanup.md", {"spec": cleanup.CleanupSpec, "status": cleanup.CleanupStatus}),
    (DELETION, "undo.md", {"spec": deletion.DeletionSpec}),
    (SCRATCH_POLICY, "scratch.md", {"spec": scratch.ScratchSpec, "status": scratch.ScratchStatus}),
    (SCRATCH_PRESSURE, "scratch.md#eviction", {"status": scratch.PressureStatus}),
    (CHECKPOINT, "sizing.md", {"spec": sizing.CheckpointSpec}),
]
_NOT_LISTED = {"Condition": "As usual in Kubernetes.", "Progress": "Where the pass stands."}


def paragraphs() -> Iterator[str]:
    yield "# Fields"
    yield (
        "`kubectl explain stack.spec` shows the same. In a path, `[]` is an item of a list and `*` a key of a map. "
        "A boolean is false unless it says otherwise. Durations are Go's, with `d` and `w` too: `90s`, `1h30m`, `7d`."
    )
    for kind, guide, parts in _KINDS:
        yield f"## {kind.name}"
        scope = "namespaced" if kind.namespaced else "cluster-scoped"
        yield f"`{kind.api_version}`, {scope}. See [the guide]({guide})."
        for part, model in parts.items():
            schema = model.model_json_schema()
            rows = _rows(schema, "", schema.get("$defs", {}), dict(_NOT_LISTED))
            yield table((f"Field of `{part}`", "Type", "Default", "Meaning"), rows)


def _rows(schema: Obj, prefix: str, shared: Obj, told: dict[str, str]) -> Iterator[Sequence[str]]:
    """`told` has what to say of a model in place of listing its fields, or of listing them again."""
    for name, field in schema.get("properties", {}).items():
        type_, suffix, nested = _type(field)
        path, inner = f"{prefix}{name}{suffix}", shared.get(nested, {})
        words = field.get("description", ""), told.get(nested) or inner.get("description", "")
        yield code(prefix + name), type_, _default(field, name in schema.get("required", ())), " ".join(words).strip()
        if nested and nested not in told:
            told[nested] = f"Its fields are those of `{path}`."
            yield from _rows(inner, f"{path}.", shared, told)


def _type(schema: Obj) -> tuple[str, str, str]:
    """In words; what it adds to the path of the fields within; and the name of their model, if there is one."""
    if "anyOf" in schema:
        return _type(schema["anyOf"][0])  # The other is null.
    if "$ref" in schema:
        return "object", "", schema["$ref"].rpartition("/")[2]
    if "enum" in schema:
        return ", ".join(map(code, schema["enum"])), "", ""
    for word, step, member in (("list", "[]", schema.get("items")), ("map", ".*", schema.get("additionalProperties"))):
        if isinstance(member, dict):
            type_, suffix, nested = _type(member)
            return word if type_ == "any" else f"{word} of {type_}s", step + suffix, nested
    bounds = [f"{word} {schema[key]:,}" for word, key in (("from", "minimum"), ("to", "maximum")) if key in schema]
    return " ".join([schema.get("type", "any"), *bounds]), "", ""


def _default(field: Obj, required: bool) -> str:
    value = field.get("default")
    return "required" if required else code(value if isinstance(value, str) else json.dumps(value)) if value else ""
