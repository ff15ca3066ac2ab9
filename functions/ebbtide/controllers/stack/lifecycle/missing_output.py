"""A Stack that uses an output which is not there. Its pod could never start, so it gets none."""

from difflib import get_close_matches

from ebbtide.controllers.stack import wakes
from ebbtide.controllers.stack.decision import Decision, Labels, Standing
from ebbtide.controllers.stack.inputs.references import Reference
from ebbtide.controllers.stack.lifecycle import steps
from ebbtide.controllers.stack.observed import Observed
from ebbtide.kube.kinds import CONFIG_MAP
from ebbtide.resources import outputs
from ebbtide.resources.stack.view import StackView
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import Plan


def obstacle(observed: Observed, step: steps.Run) -> Decision | None:
    stack = observed.stack
    if observed.values is None and (
        stack.last_update or not stack.is_deleting
    ):  # A destroy has the values of that run.
        return None
    found = observed.values.found if observed.values else observed.inputs.found
    for each in step.desired.inputs:
        live, producer = found.get(each.source), outputs.producer_of(each.source.name)
        lacking = live.lacks(each) if live else list(each.keys or [""])
        if producer and lacking and not each.optional:
            message = _why_missing(each, lacking[0], producer, observed.upstream.get(producer))
            republished = Plan(
                markers=[Wake(wakes.STACK, stack.namespace, producer)]
                if live is None and producer != stack.name
                else []
            )
            return Decision(Standing("Stalled", "OutputMissing", message), Labels(waits_for=producer), then=republished)
    return None


def _why_missing(reference: Reference, key: str, name: str, producer: StackView | None) -> str:
    place = f"the {reference.source.kind.name} {reference.source.name}"
    if producer is None:
        return f"There is no Stack {name}, and {place} does not exist{f' or has no key {key}' * bool(key)}."
    known = {outputs.key_of(output): value for output, value in producer.outputs.items()}
    if known.get(key) == outputs.MASKED and reference.source.kind == CONFIG_MAP:
        return f"The output {key} of the Stack {name} is sensitive. Read it with secretsRef."
    if key in known or (known and not key):
        return f"The outputs of the Stack {name} are not in {place}. Run `ebbtide reconcile {name}`."
    nearest = get_close_matches(key, known, n=1)
    return f"The Stack {name} has no output {key}".rstrip() + (f"; did you mean {nearest[0]}?" if nearest else ".")
