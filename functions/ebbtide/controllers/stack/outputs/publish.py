"""Keeps a Stack's outputs in the Secret `NAME-outputs`, and those that are not sensitive in a ConfigMap too."""

from dataclasses import dataclass

from ebbtide.controllers.stack import render, wakes
from ebbtide.controllers.stack.outputs import values
from ebbtide.kube.client import Kube
from ebbtide.kube.conditions import Condition
from ebbtide.kube.kinds import CONFIG_MAP, SECRET, Kind
from ebbtide.kube.objects import Obj, encode_data
from ebbtide.kube.secrets import SecretView
from ebbtide.kube.view import View
from ebbtide.resources import names, outputs
from ebbtide.resources.outputs import Output, Shape
from ebbtide.resources.stack.view import OUTPUTS_PUBLISHED, StackView
from ebbtide.runtime import children
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import KubeEvent, Plan


@dataclass(frozen=True)
class Publication:
    outputs: dict[str, Output]
    #: What is there now.
    live: dict[Kind, View | None]


def is_overdue(stack: StackView) -> bool:
    """As for a Stack whose last run was before there were such objects."""
    return bool(stack.outputs) and not stack.condition(OUTPUTS_PUBLISHED)


def read(kube: Kube, stack: StackView, of_run: SecretView | None) -> Publication | None:
    """`of_run` has the outputs of a run that has just succeeded. None if there is nothing to publish."""
    if stack.is_deleting:
        return None
    if of_run:
        found = values.of_run(of_run)
    elif is_overdue(stack) and stack.last_update and not stack.current_update:
        secret = kube.read(SecretView, stack.namespace, names.outputs_secret(stack.last_update.name))
        found = values.of_run(secret) if secret and secret.data else outputs.shown_in_full(stack.outputs)
    else:
        return None
    if not (found or stack.outputs):
        return None
    refs = (kind.ref(stack.namespace, stack.name + names.OUTPUTS_SUFFIX) for kind in (SECRET, CONFIG_MAP))
    return Publication(found, {ref.kind: View(obj, ref.kind) if (obj := kube.get(ref)) else None for ref in refs})


def record(stack: StackView, publication: Publication | None, now: float) -> tuple[StackView, Plan]:
    if publication is None:
        return stack, Plan()
    live, name = publication.live, stack.name + names.OUTPUTS_SUFFIX
    foreign = [kind for kind, each in live.items() if each and children.is_foreign(each, stack, names.STACK_LABEL)]
    wanted = {kind: _object(stack, kind, publication.outputs) for kind in live if kind not in foreign}
    writes = [write for kind, each in wanted.items() for write in children.ensure(kind, each, live[kind])]
    state, events = Condition(OUTPUTS_PUBLISHED, True, "Published", f"They are in the Secret {name}."), []
    if foreign:
        message = f"A {foreign[0].name} named {name} exists and is not this Stack's, so it is left alone."
        state = Condition(OUTPUTS_PUBLISHED, False, "NameConflict", message)
        events = [KubeEvent(stack, "OutputsNotPublished", message, warning=True)]
    markers = [Wake(wakes.CONSUMERS, stack.namespace, stack.name)] if writes else []
    return stack.with_conditions([state], now), Plan(writes, events, markers)


def _object(stack: StackView, kind: Kind, found: dict[str, Output]) -> Obj:
    fitting = {name: each for name, each in found.items() if kind == SECRET or not each.is_sensitive}
    shapes = {name: Shape(not isinstance(each.value, str), each.is_sensitive) for name, each in fitting.items()}
    metadata = render.child_metadata(stack, None, labels={}, annotations=outputs.index(shapes))
    texts = {outputs.key_of(name): each.text for name, each in fitting.items()}
    data = encode_data({key: text.encode() for key, text in texts.items()}) if kind == SECRET else texts
    return kind.new(metadata | {"name": stack.name + names.OUTPUTS_SUFFIX}, data=data)
