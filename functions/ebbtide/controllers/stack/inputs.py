"""Keeps what a run takes from Secrets and ConfigMaps, as they may be deleted with the Stack that is to be destroyed.

Each run records those values in one Secret. For the destroy, each object that is gone gets a stand-in made from that
record: a Secret with the same keys, so that it fits wherever the object did.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ebbtide.common.documents import parse_json
from ebbtide.common.errors import BadInput
from ebbtide.common.model import Model
from ebbtide.controllers.stack import references
from ebbtide.controllers.stack.references import Reference, Source
from ebbtide.controllers.stack.wish import Wish, destroys_on_finalize, last_update
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import SECRET, Ref
from ebbtide.kube.objects import Obj, annotation, dig, digest, encode_data, is_deleting, label, secret_data
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.workspace.schema import GitSource
from ebbtide.runtime import plan
from ebbtide.runtime.plan import Plan, Write

_FORMAT = "1"
# A Secret holds 1 MiB.
_MAX_BYTES = 1_000_000
# The kubelet goes by these types. Others would demand keys that were not kept.
_LOGINS = ("kubernetes.io/dockerconfigjson", "kubernetes.io/dockercfg")


class Values(Model):
    #: In base64.
    data: dict[str, str]
    type: str = "Opaque"


class Record(Model):
    stack_uid: str
    #: By kind and name.
    sources: dict[str, Values]


@dataclass(frozen=True)
class Inputs:
    #: The Secret that holds the record.
    secret: Obj | None = None
    #: The objects that the Workspace names, with None for those that are gone.
    found: dict[Source, Obj | None] = field(default_factory=dict)
    #: The stand-ins that are yet to be made.
    missing: Sequence[Obj] = ()


def secret_name(stack: str) -> str:
    return f"{stack}-stack-inputs"


def read(kube: Kube, stack: Obj, wish: Wish) -> tuple[Wish, Inputs]:
    """For a Stack that may start a run. Once it is deleted, the wish that is returned names the stand-ins."""
    namespace, last = stack["metadata"]["namespace"], last_update(stack)
    needed = _references(stack, wish) if destroys_on_finalize(stack) else []
    # Only a change of the spec can leave a record that is no longer needed.
    if not (needed or is_deleting(stack) or (last and last.generation != stack["metadata"]["generation"])):
        return wish, Inputs()
    sources = dict.fromkeys(each.source for each in needed)
    # The record first: a write that is guarded by its version then cannot bring older values back.
    inputs = replace(read_record(kube, stack), found={s: kube.get(s.kind.ref(namespace, s.name)) for s in sources})
    if not is_deleting(stack) or not (wanted := stand_ins(stack, inputs)):
        return wish, inputs
    missing = [each for each in wanted.values() if kube.get(SECRET.ref_to(each)) is None]
    return _using(wish, wanted), replace(inputs, missing=missing)


def read_record(kube: Kube, stack: Obj) -> Inputs:
    return Inputs(kube.get(SECRET.ref(stack["metadata"]["namespace"], secret_name(stack["metadata"]["name"]))))


def keep(stack: Obj, wish: Wish, inputs: Inputs) -> list[Write]:
    """For the start of a run. There is no write unless a value has changed."""
    secret, name = inputs.secret, stack["metadata"]["name"]
    if is_deleting(stack) and any(found is None for found in inputs.found.values()):
        return []  # The stand-ins rest on the record as it is.
    before = _recorded(stack, secret)
    if (now := _fitting(_values(_references(stack, wish), inputs.found, before))) == before:
        return []
    if not now:
        return drop(stack, inputs)
    record = Record(stackUid=stack["metadata"]["uid"], sources=now).model_dump_json(by_alias=True)
    # It has no owner, or a foreground delete would take it before the destroy.
    metadata = _metadata(stack, secret_name(name)) | {"annotations": {names.FORMAT: _FORMAT}}
    wanted = SECRET.new(metadata, data=encode_data({"record": record.encode()}))
    return [Write("apply", SECRET.ref_to(wanted), wanted, secret)]


def drop(stack: Obj, inputs: Inputs) -> list[Write]:
    """The record owns the stand-ins, so they go with it."""
    return [plan.delete(View(inputs.secret, SECRET))] if inputs.secret and _recorded(stack, inputs.secret) else []


def drop_leftover(kube: Kube, stack: Ref) -> Plan:
    """For a Stack that has gone, since its finalizer may have been removed by hand."""
    secret = kube.get(SECRET.ref(stack.namespace, secret_name(stack.name)))
    # The Stack is read again, as the record may be that of a new one.
    if secret and label(secret, names.STACK_LABEL) == stack.name and kube.get(stack) is None:
        return Plan([plan.delete(View(secret, SECRET))])
    return Plan()


def _references(stack: Obj, wish: Wish) -> list[Reference]:
    """The inline secrets need no copy: their Secret is made again from the Stack."""
    inline = Source(SECRET, names.inline_secrets(stack["metadata"]["name"]))
    return [each for each in references.find(wish.workspace["spec"]) if each.source != inline]


def _values(needed: list[Reference], found: dict[Source, Obj | None], before: dict[str, Values]) -> dict[str, Values]:
    """A run that lacks a required value can only fail, so it must not cost the destroy the one that was recorded."""
    values: dict[str, Values] = {}
    for reference in (each for each in needed if each.source in found):
        live, earlier = found[reference.source], before.get(name := str(reference.source))
        usable = earlier if not reference.optional and (live is None or reference.keys) else None
        if live is None and usable is None:
            continue
        data = (usable.data if usable else {}) | (_data(live, reference) if live else {})
        used = {key: value for key, value in data.items() if reference.keys is None or key in reference.keys}
        type_ = usable.type if usable and live is None else dig(live, "type")
        is_login = type_ in _LOGINS and reference.keys is None
        so_far = values.get(name) or Values(data={})
        values[name] = Values(data=so_far.data | used, type=type_ if is_login else so_far.type)
    return values


def _data(live: Obj, reference: Reference) -> dict[str, str]:
    data: dict[str, str] = live.get("data") or {}
    if reference.source.kind == SECRET:
        return data
    binary = live.get("binaryData") if reference.mounted else None
    return encode_data({key: text.encode() for key, text in data.items()}) | (binary or {})


def _fitting(values: dict[str, Values]) -> dict[str, Values]:
    """The largest objects are left out, rather than have the record refused and the run with it."""
    sizes = {name: len(json.dumps({name: each.model_dump()})) for name, each in values.items()}
    room = _MAX_BYTES
    return {name: values[name] for name in sorted(sizes, key=sizes.__getitem__) if (room := room - sizes[name]) >= 0}


def _recorded(stack: Obj, secret: Obj | None) -> dict[str, Values]:
    """Nothing, if the record cannot be read or is that of an earlier Stack of this name."""
    if secret is None or annotation(secret, names.FORMAT) != _FORMAT:
        return {}
    try:
        record = Record.read(parse_json(secret_data(secret).get("record", b"")), "")
    except (BadInput, ValueError):
        return {}
    return record.sources if record.stack_uid == stack["metadata"]["uid"] else {}


def stand_ins(stack: Obj, inputs: Inputs) -> dict[Source, Obj]:
    """An object that still exists is used as it is, since its credentials may have been rotated."""
    recorded, made = _recorded(stack, inputs.secret), {}
    for source, live in inputs.found.items():
        if inputs.secret and live is None and (values := recorded.get(str(source))):
            version = [inputs.secret["metadata"][key] for key in ("uid", "resourceVersion")]
            name = f"{inputs.secret['metadata']['name']}-{digest(version, str(source), length=10)}"
            metadata = _metadata(stack, name) | {"ownerReferences": [SECRET.owner_reference(inputs.secret)]}
            made[source] = SECRET.new(metadata, **values.model_dump())
    return made


def _using(wish: Wish, wanted: dict[Source, Obj]) -> Wish:
    secrets = {source: secret["metadata"]["name"] for source, secret in wanted.items()}
    spec = references.redirected(wish.workspace["spec"], secrets)
    git = GitSource.read(spec["git"], "spec.git") if wish.git else None
    return replace(wish, workspace=wish.workspace | {"spec": spec}, git=git)


def _metadata(stack: Obj, name: str) -> Obj:
    labels = {"pulumi.com/component": "stack", names.STACK_LABEL: stack["metadata"]["name"]}
    return {"name": name, "namespace": stack["metadata"]["namespace"], "labels": labels}
