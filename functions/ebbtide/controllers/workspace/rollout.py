"""Whether the pod is the one that the Workspace asks for, and what stands in the way."""

from ebbtide.controllers.workspace import health, turns
from ebbtide.controllers.workspace.health import Problem
from ebbtide.controllers.workspace.observe import Seen
from ebbtide.kube import conditions
from ebbtide.kube.kinds import POD, STATEFUL_SET
from ebbtide.kube.objects import Obj, annotation, dig, is_deleting, is_observed
from ebbtide.kube.view import View
from ebbtide.pods import specs
from ebbtide.resources import names
from ebbtide.resources.update import runs
from ebbtide.runtime import children

_UNSEEN = Problem("WaitingForReplicas", "")
NO_POD = Problem("WaitingForReplicas", "The StatefulSet has yet to make the pod.")
_REPLACING = Problem("RollingUpdate", "The pod is being replaced.")


def problem(seen: Seen, template: Obj, *, busy: bool) -> Problem | None:
    live = seen.children.get(STATEFUL_SET)
    if seen.pod is None or live is None or children.is_leftover(View(seen.pod, POD), View(live, STATEFUL_SET)):
        current = live is not None and has_template(live, template) and is_observed(live)
        if not current:  # Its controller has yet to see the StatefulSet, which will be an event.
            return _UNSEEN
        return Problem("FailedCreate", seen.pod_refusal, stalled=True) if seen.pod_refusal else NO_POD
    if _revision(seen.pod) == _revision(template):
        # Until the StatefulSet is as we want it and knows so, it might replace this pod under a run.
        steady = has_template(live, template) and is_observed(live) and live["spec"]["replicas"] == 1
        return health.problem_of(seen.pod) or (None if steady or busy else _REPLACING)
    if busy:
        return Problem("RollingUpdate", "The pod is replaced once its run has ended.")
    if turns.holds_state(seen):
        message = (
            f"The new spec needs a new pod, but {seen.pod['metadata']['name']} has the only copy of the state. "
            "Undo the change, or copy the state out and delete the pod."
        )
        return Problem(runs.STATE_AT_RISK, message, stalled=True)
    return _REPLACING


def is_stuck(found: Obj, live: Obj | None, template: Obj) -> bool:
    """Some Kubernetes releases wait for an outdated pod to be ready before they replace it."""
    ours = live is not None and (STATEFUL_SET.owner_of(found) or {}).get("uid") == live["metadata"]["uid"]
    outdated = live is not None and is_observed(live) and _revision(found) != _revision(template)
    return ours and outdated and not is_deleting(found) and not conditions.holds(found, "Ready")


def agent_can_do(seen: Seen, live: Obj) -> bool:
    """An agent from before `bootstrap` would ignore what narrows a run."""
    if specs.main_container(live["spec"]["template"]["spec"]).get("command") != ["ebbtide-agent"]:
        return True
    return not any(
        dig(update, "spec", "target")
        or dig(update, "spec", "expectNoChanges")
        or annotation(update, names.EXPECTS_NO_REFRESH_CHANGES)
        for update in filter(runs.is_waiting, seen.updates)
    )


def has_template(stateful_set: Obj, template: Obj) -> bool:
    return _revision(stateful_set["spec"]["template"]) == _revision(template)


def _revision(pod_or_template: Obj) -> str | None:
    return annotation(pod_or_template, names.REVISION_HASH)
