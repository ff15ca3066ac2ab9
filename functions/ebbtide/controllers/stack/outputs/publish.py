"""Keeps a Stack's outputs in the Secret `NAME-outputs`, and those that are not sensitive in a ConfigMap too."""

from dataclasses import dataclass, field, replace

from ebbtide.controllers.stack import render, wakes
from ebbtide.controllers.stack.outputs import values
from ebbtide.kube.client import Kube
from ebbtide.kube.conditions import Condition
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import CONFIG_MAP, SECRET, Kind
from ebbtide.kube.objects import Obj, encode_data
from ebbtide.kube.secrets import SecretView
from ebbtide.kube.view import View
from ebbtide.resources import names, outputs
from ebbtide.resources.outputs import Output, Shape
from ebbtide.resources.stack.view import OUTPUTS_PUBLISHED, StackView
from ebbtide.runtime import children
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import KubeEvent, Plan, Write


@dataclass(frozen=True)
class Publication:
    outputs: dict[str, Output]
    #: What is there now.
    live: dict[Kind, View | None]
    #: Whether they are those of a run that has just ended.
    is_new: bool
    #: Why the API server would not make one.
    refused: dict[Kind, str] = field(default_factory=dict)


def is_overdue(stack: StackView) -> bool:
    """As for a Stack whose last run was before there were such objects."""
    return bool(stack.outputs) and not stack.condition(OUTPUTS_PUBLISHED)


def read(kube: Kube, stack: StackView, of_run: SecretView | None) -> Publication | None:
    """`of_run` has the outputs of a run that has just succeeded. None if there is nothing to publish."""
    is_at_rest = stack.is_unchanged_since(stack.last_update) and not stack.current_update
    if (
        stack.is_deleting
        or not (of_run or is_at_rest or is_overdue(stack))
        or not (stack.outputs or (of_run and of_run.data))
    ):
        return None
    refs = (kind.ref(stack.namespace, stack.name + names.OUTPUTS_SUFFIX) for kind in (SECRET, CONFIG_MAP))
    live = {ref.kind: View(obj, ref.kind) if (obj := kube.get(ref)) else None for ref in refs}
    if of_run:
        return Publication(values.of_run(of_run), live, is_new=True)
    if stack.current_update or (all(live.values()) and stack.condition(OUTPUTS_PUBLISHED)):
        return None
    return Publication(_recovered(kube, stack, live[SECRET]), live, is_new=False)


def _recovered(kube: Kube, stack: StackView, published: View | None) -> dict[str, Output]:
    """From the best that is left. The status lacks the sensitive ones."""
    if published and published.is_owned_by(stack):
        return outputs.published_in(SecretView(published.raw))
    secret = (
        kube.read(SecretView, stack.namespace, names.outputs_secret(stack.last_update.name))
        if stack.last_update
        else None
    )
    return values.of_run(secret) if secret and secret.data else outputs.shown_in_full(stack.outputs)


def without(publication: Publication | None, write: Write, error: ApiError) -> Publication | None:
    """An object that cannot be made only stalls those who want it. One that cannot be changed would mislead them."""
    if publication is None or write.observed or not write.ref.name.endswith(names.OUTPUTS_SUFFIX):
        return None
    return replace(publication, refused=publication.refused | {write.ref.kind: f"The API server refused it: {error}"})


def record(stack: StackView, publication: Publication | None, now: float) -> tuple[StackView, Plan]:
    if publication is None:
        return stack, Plan()
    live, name = publication.live, stack.name + names.OUTPUTS_SUFFIX
    foreign = [kind for kind, each in live.items() if each and children.is_foreign(each, stack, names.STACK_LABEL)]
    problems = dict.fromkeys(foreign, "One exists that is not this Stack's, and is left alone.") | publication.refused
    wanted = {kind: _object(stack, kind, publication.outputs) for kind in live if kind not in problems}
    writes = [write for kind, each in wanted.items() for write in children.ensure(kind, each, live[kind])]
    state, events = Condition(OUTPUTS_PUBLISHED, True, "Published", f"They are in the Secret {name}."), []
    if problems:
        message = " ".join(f"They are not in the {kind.name} {name}. {why}" for kind, why in problems.items())
        state = Condition(OUTPUTS_PUBLISHED, False, "NameConflict" if foreign else "Refused", message)
        events = [KubeEvent(stack, "OutputsNotPublished", message, warning=True)] * (
            state != stack.condition(state.type)
        )
    # Also with no writes, as an attempt that then met a conflict may have made them.
    has_news = writes or publication.is_new
    markers = [Wake(wakes.CONSUMERS, stack.namespace, stack.name)] if has_news else []
    return stack.with_conditions([state], now), Plan(writes, events, markers)


def _object(stack: StackView, kind: Kind, found: dict[str, Output]) -> Obj:
    fitting = {name: each for name, each in found.items() if kind == SECRET or not each.is_sensitive}
    shapes = {name: Shape(not isinstance(each.value, str), each.is_sensitive) for name, each in fitting.items()}
    metadata = render.child_metadata(stack, None, labels={}, annotations=outputs.index(shapes))
    texts = {outputs.key_of(name): each.text for name, each in fitting.items()}
    data = encode_data({key: text.encode() for key, text in texts.items()}) if kind == SECRET else texts
    return kind.new(metadata | {"name": stack.name + names.OUTPUTS_SUFFIX}, data=data)
