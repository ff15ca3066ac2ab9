"""One Stack for each state. A run names the state that it found, and waits to hear whether its Stack may have it.

The Stack labels itself with the state's key, and only then lists all that have the label. So of two that ask at once,
at least one sees the other.
"""

from dataclasses import replace
from typing import NamedTuple

from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.controllers.stack.verdict import Verdict
from ebbtide.kube.objects import Obj, annotation, label
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE
from ebbtide.resources.update import asks, runs
from ebbtide.runtime import plan
from ebbtide.runtime.controller import Context

_LOOK_AGAIN = 2


class Claim(NamedTuple):
    key: str
    #: The other Stacks that have the label. None until this one has it.
    rivals: list[Obj] | None


def read(context: Context[StackSettings], stack: Obj, update: Obj | None) -> Claim | None:
    """None unless a run is waiting for an answer."""
    key = asks.claim_of(update, granted=False) if update and runs.is_running(update) else None
    if key is None or annotation(update, names.CLAIMED_STATE) == key or annotation(update, names.STATE_OWNER):
        return None
    if label(stack, names.STATE_CLAIM) != key:
        return Claim(key, None)
    found = context.kube.items(STACK, context.settings.watch_namespace or "", labels=f"{names.STATE_CLAIM}={key}")
    return Claim(key, [each for each in found if each["metadata"]["uid"] != stack["metadata"]["uid"]])


def answer(stack: Obj, update: Obj, claim: Claim, under_way: Verdict, now: float) -> Verdict:
    """A rival that is only asking too may have been told yes already. So the older one waits, and never just wins."""
    asking = replace(under_way, claims=claim.key)
    if claim.rivals is None:
        return replace(asking, again=True)
    if claim.rivals and asks.claim_of(stack, granted=True) != claim.key:
        ahead = [
            each for each in claim.rivals if asks.claim_of(each, granted=True) == claim.key or _age(each) < _age(stack)
        ]
        if not ahead:
            return replace(asking, requeue_at=now + _LOOK_AGAIN)
        owner = "{namespace}/{name}".format_map(min(ahead, key=_age)["metadata"])
        return replace(
            under_way, after=[plan.patch_metadata(View(update, UPDATE), annotations={names.STATE_OWNER: owner})]
        )
    granted = plan.patch_metadata(View(update, UPDATE), annotations={names.CLAIMED_STATE: claim.key})
    return replace(asking, facts=[asks.claimed(claim.key)], after=[granted])


def _age(stack: Obj) -> tuple[str, str]:
    return stack["metadata"]["creationTimestamp"], stack["metadata"]["uid"]
