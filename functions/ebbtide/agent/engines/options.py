"""Fields of an Update that no engine can honour together."""

from ebbtide.agent.failure import RunFailed
from ebbtide.kube.objects import Obj
from ebbtide.resources.update import runs


def invalid(field: str, problem: str) -> RunFailed:
    return RunFailed(runs.SPEC_INVALID, f"{field}: {problem}")


def check(spec: Obj) -> None:
    """A Stack's updateTemplate reaches Updates of every type, so a field that is harmless to pass over is allowed."""
    if spec["type"] == "destroy" and spec.get("expectNoChanges"):
        raise invalid("spec.expectNoChanges", "has no meaning for a destroy")
    if spec["type"] == "destroy" and spec.get("remove") and spec.get("target"):
        raise invalid("spec.remove", "cannot be combined with target, which leaves resources in the stack")
    if spec["type"] == "refresh" and spec.get("replace"):
        raise invalid("spec.replace", "has no meaning for a refresh")
    for field in ("target", "replace"):
        if not all(name.strip() and "\0" not in name for name in spec.get(field, ())):
            raise invalid(f"spec.{field}", "has an entry that is empty or holds a NUL character")
    if "\0" in spec.get("message", ""):
        raise invalid("spec.message", "holds a NUL character")
