"""A state in the cluster, as a command uses it: with the user's own rights, and whether or not its Stack exists."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from ebbtide.agent.state import snapshot
from ebbtide.agent.state.history import Version
from ebbtide.agent.state.parts import delete_held
from ebbtide.agent.state.secret import StateSecretView
from ebbtide.agent.state.store import ClusterState
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.common.times import format_time
from ebbtide.kube.client import Kube, preconditions
from ebbtide.kube.kinds import SECRET, Ref
from ebbtide.resources import names
from ebbtide.resources.kinds import WORKSPACE
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.workspace.view import WorkspaceView


@dataclass
class StoredState:
    kube: Kube
    workspace: Ref
    ref: Ref
    _is_writing: bool = False

    @classmethod
    def find(cls, kube: Kube, stack: Ref, stack_name: str | None) -> Self:
        workspace = WORKSPACE.ref(stack.namespace, stack.name)
        if not stack_name and (present := kube.read(StackView, stack.namespace, stack.name)):
            stack_name = present.spec.get("stack")
        if stack_name:
            return cls(kube, workspace, SECRET.ref(stack.namespace, names.state_secret(stack.name, stack_name)))
        found = {name.partition(".")[0] for name in _secrets_of(kube, workspace)}
        if not (found := {name for name in found if name.startswith(names.STATE_PREFIX)}):
            raise EbbtideError(
                f"there is no Stack {stack.name} in the namespace {stack.namespace}, and no state of one"
            )
        if len(found) > 1:
            raise BadInput(f"{stack.name} has left several states; name one with --stack")
        return cls(kube, workspace, SECRET.ref(stack.namespace, found.pop()))

    @cached_property
    def store(self) -> ClusterState:
        return ClusterState(self.kube, self.ref, f"a command at {format_time(time.time())}", self._provide)

    def read(self) -> bytes:
        return self.store.read() if self.kube.get(self.ref) else b""

    def tracks_resources(self) -> bool:
        if state := self.read():
            return snapshot.has_resources(state)
        return any(each.identity.resources for each in self.store.history().versions[-1:])

    def version(self, number: int) -> Version:
        if found := next((each for each in self.store.history().versions if each.number == number), None):
            return found
        raise BadInput(f"there is no version {number}; see `ebbtide state history {self.workspace.name}`")

    def write(self, state: bytes, *, force: bool) -> None:
        self._is_writing = True
        for ref in (self.ref, self.store.history_ref):
            self._make(ref.name)
        self.store.take(unless_changed=self._idle())
        is_needed = True
        try:
            if not force and not snapshot.may_replace(state, stored := self.store.read()):
                raise EbbtideError(
                    f"the file has {snapshot.read(state).identity}, which does not follow the stored state with "
                    f"{snapshot.read(stored).identity}; to replace that all the same, add --force"
                )
            self.store.hold(held=True)
            self.store.write(state)
            is_needed = snapshot.has_resources(state)
        finally:
            self.store.release(is_needed=is_needed)

    def discard(self) -> None:
        """By their label, as the history that lists the parts goes first when a namespace is deleted."""
        if self.kube.get(self.ref):
            self._idle()
        for name in sorted(_secrets_of(self.kube, self.workspace), reverse=True):
            if name.partition(".")[0] == self.ref.name:
                delete_held(self.kube, SECRET.ref(self.ref.namespace, name))

    def unlock(self, *, force: bool) -> str | None:
        """Returns who had it."""
        secret = self.kube.read(StateSecretView, self.ref.namespace, self.ref.name)
        if not secret or not (holder := secret.holder):
            return None
        metadata = preconditions((secret if force else self._idle()).raw) | {"annotations": {names.HOLDER: ""}}
        self.kube.patch(self.ref, {"metadata": metadata})
        return holder

    def _idle(self) -> StateSecretView:
        """The Secret comes first. A run that takes it later changes its version, and so defeats a write."""
        secret = StateSecretView(self.kube.request("GET", self.ref.path))
        workspace = self.kube.read(WorkspaceView, self.ref.namespace, self.workspace.name) if secret.holder else None
        if workspace and (run := workspace.assignment):
            raise EbbtideError(
                f"the run {run.update} is using the state; wait for it or, if its node is lost, use "
                f"`ebbtide unlock --force {self.workspace.name}`"
            )
        return secret

    def _provide(self, sets: dict[str, int]) -> None:
        """Only a write makes any, so that reading needs no more than the right to read."""
        for token, count in sets.items() if self._is_writing else ():
            for name in names.state_parts(self.ref.name, token, count):
                self._make(name)

    def _make(self, name: str) -> None:
        metadata = {
            "name": name,
            "namespace": self.ref.namespace,
            "labels": {names.WORKSPACE_LABEL: self.workspace.name},
        }
        if self.kube.get(SECRET.ref(self.ref.namespace, name)) is None:
            self.kube.create(SECRET, SECRET.new(metadata, type="Opaque"))


def _secrets_of(kube: Kube, workspace: Ref) -> list[str]:
    labels = f"{names.WORKSPACE_LABEL}={workspace.name}"
    return [
        each.name for each in kube.read_all(StateSecretView, workspace.namespace, labels=labels, metadata_only=True)
    ]
