"""The `workspace` function: gives a Workspace its pod and rights, and hands it one Update at a time."""

from ebbtide.api import asks, conditions, names, runs
from ebbtide.api.kinds import POD, STATEFUL_SET, UPDATE, WORKSPACE, Ref
from ebbtide.api.objects import Obj, annotation, dig, is_deleting, is_observed, label
from ebbtide.concerns.workspace.decide import decide
from ebbtide.concerns.workspace.observe import observe
from ebbtide.concerns.workspace.resizing import ENLARGED
from ebbtide.runtime.function import Context, Function, Watch
from ebbtide.runtime.plan import Plan


def reconcile(context: Context, ref: Ref) -> Plan:
    return decide(observe(context, ref), context.settings)


def _wishes(workspace: Obj) -> object:
    return workspace["metadata"]["generation"], [
        annotation(workspace, key) for key in (*names.PASSED_TO_WORKSPACE, names.RUN_REQUESTS)
    ]


def _unsettled(workspace: Obj, now: float) -> float | None:
    idle = is_observed(workspace) and conditions.holds(workspace, "Ready") and not runs.Assignment.of(workspace)
    return None if idle and not is_deleting(workspace) and not conditions.holds(workspace, ENLARGED) else now


def _rollout(stateful_set: Obj) -> object:
    observed = dig(stateful_set, "status", "observedGeneration")
    return (stateful_set["metadata"]["generation"], observed) if observed else None


def _health(pod: Obj) -> object:
    status = pod.get("status", {})
    states = [(c["type"], c["status"], c.get("message")) for c in status.get("conditions", ())]
    containers = [
        (c.get("state"), c.get("resources"))
        for key in ("initContainerStatuses", "containerStatuses")
        for c in status.get(key, ())
    ]
    return is_deleting(pod), status.get("phase"), states, containers


def _turn(update: Obj) -> object:
    return runs.is_complete(update), runs.is_complete(update) or label(update, names.PENDING_ON), asks.parts_of(update)


def _unfinished(update: Obj, now: float) -> float | None:
    return None if runs.is_complete(update) else now


def _workspace_of(name: str, update: Obj | None) -> str:
    return dig(update, "spec", "workspaceName") or names.stack_of_update(name)


def _named_before(suffix: str, name: str) -> str | None:
    return name.removesuffix(suffix) if name.endswith(suffix) else None


FUNCTIONS = (
    Function(
        "workspace",
        WORKSPACE,
        reconcile,
        [
            Watch(WORKSPACE, _wishes, due=_unsettled),
            Watch(UPDATE, _turn, _workspace_of, reads=True, due=_unfinished),
            Watch(
                STATEFUL_SET,
                _rollout,
                lambda name, _: _named_before(names.CHILD_SUFFIX, name),
                labels=names.WORKSPACE_LABEL,
            ),
            Watch(POD, _health, lambda name, _: _named_before(names.POD_SUFFIX, name), labels=names.WORKSPACE_LABEL),
        ],
    ),
)
