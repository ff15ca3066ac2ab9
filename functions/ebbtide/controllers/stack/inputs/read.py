"""Reads a run's inputs, and the record that keeps them for the destroy."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from ebbtide.controllers.stack.desired import Desired
from ebbtide.controllers.stack.inputs import changes, record, references
from ebbtide.controllers.stack.inputs.changes import Values
from ebbtide.controllers.stack.inputs.record import Inputs, InputView
from ebbtide.controllers.stack.inputs.references import Source
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import Obj
from ebbtide.kube.secrets import SecretView
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.workspace.schema import GitSource
from ebbtide.runtime import plan
from ebbtide.runtime.controller import Key
from ebbtide.runtime.plan import Plan

#: Reads each object once.
Read = Callable[[Source], InputView | None]


def reader(kube: Kube, namespace: str) -> Read:
    def read(source: Source) -> InputView | None:
        found = kube.get(source.kind.ref(namespace, source.name))
        return InputView(found, source.kind) if found else None

    return cache(read)


def read_inputs(kube: Kube, read: Read, stack: StackView, desired: Desired) -> tuple[Desired, Inputs]:
    """For a Stack that may start a run. Once it is deleted, the desired state that is returned names the stand-ins."""
    needed, last = desired.references if stack.destroys_on_finalize else [], stack.last_update
    # Only a change of the spec can leave a record that is no longer needed.
    if not (needed or stack.is_deleting or (last and last.generation != stack.generation)):
        return desired, Inputs()
    # The record first: a write that is guarded by its version then cannot bring older values back.
    inputs = replace(read_record(kube, stack), found={each.source: read(each.source) for each in needed})
    for each in needed if stack.is_deleting else ():  # An output may have gone that the destroy needs.
        if (live := inputs.found[each.source]) and names.OUTPUTS in live.annotations and live.lacks(each):
            inputs.found[each.source] = None
    if not stack.is_deleting or not (wanted := record.stand_ins(stack, inputs)):
        return desired, inputs
    missing = [each for each in wanted.values() if kube.get(SECRET.ref_to(each)) is None]
    return _using(desired, wanted), replace(inputs, missing=missing)


def read_record(kube: Kube, stack: StackView) -> Inputs:
    return Inputs(kube.read(SecretView, stack.namespace, names.inputs_secret(stack.name)))


def drop_leftover(kube: Kube, stack: Key) -> Plan:
    """For a Stack that has gone, since its finalizer may have been removed by hand."""
    secret = kube.read(SecretView, stack.namespace, names.inputs_secret(stack.name))
    # The Stack is read again, as the record may be that of a new one.
    if secret and secret.labels.get(names.STACK_LABEL) == stack.name and kube.read(StackView, *stack) is None:
        return Plan([plan.delete(secret)])
    return Plan()


def read_values(kube: Kube, read: Read, stack: StackView, desired: Desired) -> Values:
    """The key is read only if there are digests to make."""
    found = {each.source: read(each.source) for each in desired.inputs}
    if not found or (stack.inputs.generation == stack.generation and changes.is_up_to_date(stack, found)):
        return Values(found)
    secret = kube.read(SecretView, stack.namespace, names.digest_key(stack.name))
    if secret:
        return Values(found, secret.data.get("key") or secret.uid.encode())
    return Values(found, secrets.token_bytes(), is_key_new=True)


def _using(desired: Desired, wanted: dict[Source, Obj]) -> Desired:
    secrets = {source: SecretView(secret).name for source, secret in wanted.items()}
    spec = references.redirected(desired.workspace["spec"], secrets)
    git = GitSource.read(spec["git"], "spec.git") if desired.git else None
    return replace(desired, workspace=desired.workspace | {"spec": spec}, git=git)
