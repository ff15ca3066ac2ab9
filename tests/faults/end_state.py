"""A cluster's objects, less what differs between two runs without a fault."""

import json
import re

from ebbtide.kube.kinds import NODE, SECRET, STATEFUL_SET
from ebbtide.kube.objects import finalizers, label
from ebbtide.resources import names
from ebbtide.resources.kinds import CHECKPOINT, POD_METRICS, STACK_PLAN, UPDATE, WORKSPACE
from ebbtide.resources.update.view import UpdateView
from tests.faults.rules import samples_in

#: Identities, times, and counts of attempts.
_VARYING = {
    *("uid", "resourceVersion", "generation", "observedGeneration", "managedFields", "generateName"),
    *("creationTimestamp", "lastTransitionTime", "lastResyncTime", "lastSweep", "containerStatuses", "message"),
    *("controller-revision-hash", names.APPLIED, names.REVISION, names.USAGE, names.HOLDER, "tfstate"),
    *("lowerBound", "upperBound", "record", "totals"),
    *(names.ACCEPT, names.RECONCILE_REQUEST, "reconcileRequest", "observedReconcileRequest"),
}
_UPDATE_NAME = re.compile(r"-(drift|plan)?[0-9a-f]{10}\b")


def end_state(run):
    """As a set of lines. Updates that are over count only through what they made, as a retry adds one."""
    state = {"cloud": run.node.cloud}
    for kind, obj in run.mirror.everything():
        name = f"{kind.name} {obj['metadata']['name']}"
        if kind == UPDATE and UpdateView(obj).is_complete and not finalizers(obj) and not label(obj, names.PENDING_ON):
            continue
        if name.endswith(names.SLOT_TABLE):  # It may list a request that is gone, or never have been needed.
            continue
        if kind == CHECKPOINT:
            state[name] = sorted((pod, at - run.began) for pod, at in samples_in(obj))
        elif kind == SECRET and name.endswith((".history", names.digest_key(""), names.COPIES_KEY)):
            state[name] = obj["metadata"]
        elif kind == STATEFUL_SET:
            state[name] = obj["spec"]
        elif kind == WORKSPACE and run.cycle.is_admitted:  # A webhook that fails is skipped. The pod must not tell.
            state[name] = obj["status"]
        elif kind not in (NODE, POD_METRICS, STACK_PLAN) and not (kind == SECRET and UPDATE.owner_of(obj)):
            state[name] = obj
    return {_UPDATE_NAME.sub("-*", line).replace(run.namespace, "*") for line in _lines("", state)}


def _lines(path, value):
    if isinstance(value, dict):
        for key in value.keys() - _VARYING:
            yield from _lines(f"{path}/{key}", value[key])
    elif isinstance(value, list) and all(isinstance(each, dict) for each in value):
        for place, each in enumerate(value):
            yield from _lines(f"{path}/{each.get('type', place)}", each)
    else:
        yield f"{path} = {json.dumps(value)}"
