"""Tells when a value that a Stack uses has changed, from digests in its status. Their key is in a Secret."""

import hmac
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ebbtide.controllers.stack import render
from ebbtide.controllers.stack.desired import Desired
from ebbtide.controllers.stack.inputs.record import Found, InputView
from ebbtide.controllers.stack.inputs.references import Reference, Source
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import digest, encode_data
from ebbtide.kube.view import View
from ebbtide.pods.environment import ignores_changes
from ebbtide.resources import names, outputs
from ebbtide.resources.stack.records import INPUTS, Input, InputDigests
from ebbtide.resources.stack.view import StackView
from ebbtide.runtime.plan import Write

ANNOTATIONS = "annotations"


@dataclass(frozen=True)
class Values:
    found: Found = field(default_factory=dict)
    #: None if the digests in the status are those of these very objects.
    key: bytes | None = field(default=None, repr=False)
    is_key_new: bool = False


def sources(stack: StackView) -> dict[Source, str]:
    """Those that it has recorded, with their versions."""
    parsed = ((Source.parse(name), each) for name, each in stack.inputs.inputs.items())
    return {source: each.resource_version for source, each in parsed if source}


def is_up_to_date(stack: StackView, found: Mapping[Source, View | None]) -> bool:
    """Whether the Stack has looked at these versions."""
    recorded = sources(stack)
    return all(recorded.get(source) == (live.resource_version if live else "") for source, live in found.items())


def has_recorded(stack: StackView, desired: Desired) -> bool:
    """Whether its digests are for what it asks for now."""
    of_annotations = stack.inputs.inputs.get(ANNOTATIONS, Input("", "", "")).now == _of_annotations(desired)
    return of_annotations and sources(stack).keys() == {each.source for each in desired.inputs}


def record(stack: StackView, desired: Desired, values: Values, now: float) -> tuple[StackView, list[Write]]:
    """What has no digest from a run yet counts as unchanged, so that an upgrade runs no Stack."""
    before, key = stack.inputs, values.key
    if not key:
        after = replace(before, inputs={str(source): before.inputs[str(source)] for source in values.found})
    else:
        after = InputDigests(stack.generation, _keyed(key, "id"))
        for source, live in values.found.items():
            old, used = before.inputs.get(str(source)), [each for each in desired.inputs if each.source == source]
            # Under another key, only an object that has not been written since is known to be unchanged.
            is_same = old and live and (live.resource_version, old.now) == (old.resource_version, old.at_last_run)
            after.inputs[str(source)] = _input(key, used, live, None if is_same and before.key != after.key else old)
    annotations = before.inputs.get(ANNOTATIONS, Input("", "", ""))._replace(now=_of_annotations(desired))
    after.inputs.update({ANNOTATIONS: annotations} if any(annotations) else {})
    writes = [_new_key(stack, key)] if key and values.is_key_new else []
    return stack.with_conditions(after.conditions(), now, drop=[INPUTS] * (not after.inputs)), writes


def with_mounts(desired: Desired, stack: StackView) -> Desired:
    """A kubelet takes a minute or two to renew mounted files, so a run that is for new ones needs a new pod."""
    mounted = [stack.inputs.inputs.get(str(each.source)) for each in desired.inputs if each.mounted]
    if not (digests := [each.now for each in mounted if each and each.now]):
        return desired
    spec, patch = desired.workspace["spec"], {"metadata": {"annotations": {names.MOUNTED: digest(digests)}}}
    template = spec["podTemplate"] | merge({"metadata": spec["podTemplate"].get("metadata") or {}}, patch)
    return replace(desired, workspace=desired.workspace | {"spec": spec | {"podTemplate": template}})


def _input(key: bytes, used: Sequence[Reference], live: InputView | None, old: Input | None) -> Input:
    version = live.resource_version if live else ""
    if live and ignores_changes(live.annotations):
        return Input(version, old.at_last_run, old.at_last_run) if old else Input(version, "", "")
    # Without it a run could only fail, and it may be about to come back. A missing output is told, as a stall.
    if old and not live and not all(each.optional or outputs.producer_of(each.source.name) for each in used):
        return old._replace(resource_version=version)
    taken = [
        sorted(item for item in live.encoded(mounted=each.mounted).items() if not each.keys or item[0] in each.keys)
        for each in used
        if live
    ]
    now = _keyed(key, list(filter(None, taken)))
    return Input(version, now, (old and old.at_last_run) or now)


def _keyed(key: bytes, value: object) -> str:
    return hmac.digest(key, json.dumps(value).encode(), "sha256").hex()[:16]


def _of_annotations(desired: Desired) -> str:
    return digest(desired.var_files, desired.backend_config) if desired.var_files or desired.backend_config else ""


def _new_key(stack: StackView, key: bytes) -> Write:
    metadata = render.child_metadata(stack, None, labels={}, annotations={names.FORMAT: "1"})
    secret = SECRET.new(metadata | {"name": names.digest_key(stack.name)}, data=encode_data({"key": key}))
    return Write("apply", SECRET.ref_to(secret), secret)
