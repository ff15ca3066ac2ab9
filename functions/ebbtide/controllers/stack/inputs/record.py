"""Keeps what a run takes from Secrets and ConfigMaps, as they may be deleted with the Stack that is to be destroyed.

Each run records those values in one Secret. For the destroy, each object that is gone gets a stand-in made from that
record: a Secret with the same keys, so that it fits wherever the object did.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from ebbtide.common.codec import Json
from ebbtide.controllers.stack import render
from ebbtide.controllers.stack.desired import Desired
from ebbtide.controllers.stack.inputs.references import Reference, Source
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import Obj, compact, digest, encode_data
from ebbtide.kube.secrets import SecretView
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView
from ebbtide.runtime import plan
from ebbtide.runtime.plan import Write

_FORMAT = "1"
# A Secret holds 1 MiB.
_MAX_BYTES = 1_000_000
# The kubelet goes by these types. Others would demand keys that were not kept.
_LOGINS = ("kubernetes.io/dockerconfigjson", "kubernetes.io/dockercfg")


@dataclass(frozen=True)
class Values:
    #: In base64.
    data: dict[str, str]
    type: str = "Opaque"
    #: Of a Stack's outputs: the annotation that describes them.
    outputs: str | None = None


@dataclass(frozen=True)
class _Record:
    stack_uid: str = field(metadata={"key": "stackUid"})
    #: By kind and name.
    sources: dict[str, Values]


_FORM = Json(_Record)


@dataclass(frozen=True)
class InputView(View):
    """A Secret or a ConfigMap."""

    @property
    def type(self) -> str | None:
        return self.raw.get("type")

    def encoded(self, *, mounted: bool) -> dict[str, str]:
        """As a Secret would hold it. Only files get a ConfigMap's `binaryData`."""
        data: dict[str, str] = self.raw.get("data") or {}
        if self.kind == SECRET:
            return data
        binary = self.raw.get("binaryData") if mounted else None
        return encode_data({key: text.encode() for key, text in data.items()}) | (binary or {})

    def lacks(self, reference: Reference) -> list[str]:
        """The keys that must be there and are not."""
        data = self.encoded(mounted=reference.mounted)
        return [] if reference.optional else [key for key in reference.keys or () if key not in data]


#: With None for an object that does not exist.
Found = Mapping[Source, InputView | None]


@dataclass(frozen=True)
class Inputs:
    #: The Secret that holds the record.
    secret: SecretView | None = None
    #: The objects that the Workspace names, with None for those that are gone.
    found: dict[Source, InputView | None] = field(default_factory=dict)
    #: The stand-ins that are yet to be made.
    missing: Sequence[Obj] = ()


def keep(stack: StackView, desired: Desired, inputs: Inputs) -> list[Write]:
    """For the start of a run. There is no write unless a value has changed."""
    secret = inputs.secret
    if stack.is_deleting and any(found is None for found in inputs.found.values()):
        return []  # The stand-ins rest on the record as it is.
    before = _recorded(stack, secret)
    if (now := _fitting(_values(desired.references, inputs.found, before))) == before:
        return []
    if not now:
        return drop(stack, inputs)
    record = _FORM.encode(_Record(stack.uid, now))
    # It has no owner, or a foreground delete would take it before the destroy.
    metadata = _metadata(stack, names.inputs_secret(stack.name)) | {"annotations": {names.FORMAT: _FORMAT}}
    wanted = SECRET.new(metadata, data=encode_data({"record": record.encode()}))
    return [Write("apply", SECRET.ref_to(wanted), wanted, secret.raw if secret else None)]


def drop(stack: StackView, inputs: Inputs) -> list[Write]:
    """The record owns the stand-ins, so they go with it."""
    return [plan.delete(inputs.secret)] if inputs.secret and _recorded(stack, inputs.secret) else []


def _values(
    needed: Sequence[Reference], found: dict[Source, InputView | None], before: dict[str, Values]
) -> dict[str, Values]:
    """A run that lacks a required value can only fail, so it must not cost the destroy the one that was recorded."""
    values: dict[str, Values] = {}
    for reference in (each for each in needed if each.source in found):
        live, earlier = found[reference.source], before.get(name := str(reference.source))
        usable = earlier if not reference.optional and (live is None or reference.keys) else None
        if live is None and usable is None:
            continue
        data = (usable.data if usable else {}) | (live.encoded(mounted=reference.mounted) if live else {})
        used = {key: value for key, value in data.items() if reference.keys is None or key in reference.keys}
        type_ = live.type if live else usable and usable.type
        login = type_ if type_ in _LOGINS and reference.keys is None else None
        so_far = values.get(name) or Values(data={})
        described = live.annotations.get(names.OUTPUTS) if live else usable and usable.outputs
        values[name] = Values(so_far.data | used, login or so_far.type, described or None)
    return values


def _fitting(values: dict[str, Values]) -> dict[str, Values]:
    """The largest objects are left out, rather than have the record refused and the run with it."""
    sizes = {name: len(json.dumps({name: asdict(each)})) for name, each in values.items()}
    room = _MAX_BYTES
    return {name: values[name] for name in sorted(sizes, key=sizes.__getitem__) if (room := room - sizes[name]) >= 0}


def _recorded(stack: StackView, secret: SecretView | None) -> dict[str, Values]:
    """Nothing, if the record cannot be read or is that of an earlier Stack of this name."""
    is_known = secret is not None and secret.annotations.get(names.FORMAT) == _FORMAT
    found = _FORM.read(secret.data.get("record")) if secret and is_known else None
    return found.sources if found and found.stack_uid == stack.uid else {}


def stand_ins(stack: StackView, inputs: Inputs) -> dict[Source, Obj]:
    """An object that still exists is used as it is, since its credentials may have been rotated."""
    secret, recorded, made = inputs.secret, _recorded(stack, inputs.secret), {}
    for source, live in inputs.found.items():
        if secret and live is None and (values := recorded.get(str(source))):
            name = f"{secret.name}-{digest([secret.uid, secret.resource_version], str(source), length=10)}"
            metadata = _metadata(stack, name) | {"ownerReferences": [secret.owner_reference()]}
            described = compact(annotations=values.outputs and {names.OUTPUTS: values.outputs})
            made[source] = SECRET.new(metadata | described, data=values.data, type=values.type)
    return made


def _metadata(stack: StackView, name: str) -> Obj:
    return {"name": name, "namespace": stack.namespace, "labels": render.child_labels(stack)}
