"""One Stack for each state. A run names the state that it found, and waits to hear whether its Stack may have it.

The Stack labels itself with the state's key, and only then lists all that have the label. So of two that ask at once,
at least one sees the other.
"""

from dataclasses import replace

from ebbtide.controllers.stack.decision import Decision
from ebbtide.controllers.stack.observed import Observed
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update.records import StateClaim
from ebbtide.resources.update.view import UpdateView
from ebbtide.runtime import plan
from ebbtide.runtime.plan import Plan

_LOOK_AGAIN = 2


def unanswered(update: UpdateView) -> str | None:
    """The key of the state that a run is waiting for."""
    key, answers = update.asked_state if update.is_running else None, update.annotations
    return None if answers.get(names.CLAIMED_STATE) == key or answers.get(names.STATE_OWNER) else key


def answer(observed: Observed, update: UpdateView, under_way: Decision) -> Decision:
    """A rival that is only asking too may have been told yes already. So the older one waits, and never just wins."""
    if observed.state_rivals is None:
        return under_way
    stack, (key, rivals) = observed.stack, observed.state_rivals
    asking = replace(under_way, labels=replace(under_way.labels, asked_state=key))
    if rivals is None:
        return replace(asking, then=Plan(again=True))
    if rivals and stack.granted_state != key:
        if not (ahead := [each for each in rivals if each.granted_state == key or _age(each) < _age(stack)]):
            return replace(asking, then=Plan(requeue_at=observed.now + _LOOK_AGAIN))
        owner = min(ahead, key=_age)
        return replace(under_way, then=_tell(update, names.STATE_OWNER, f"{owner.namespace}/{owner.name}"))
    granted = replace(asking.standing, conditions=[StateClaim(key).condition(granted=True)])
    return replace(asking, standing=granted, then=_tell(update, names.CLAIMED_STATE, key))


def _tell(update: UpdateView, annotation: str, value: str) -> Plan:
    return Plan([plan.patch_metadata(update, annotations={annotation: value})])


def _age(stack: StackView) -> tuple[float, str]:
    return stack.created_at, stack.uid
