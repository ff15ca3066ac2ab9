"""A state in the cluster. One write to its Secret replaces it, whether that holds it whole or names its parts.

A state that fits has the layout of OpenTofu's `kubernetes` backend, so that plain OpenTofu can open it. That backend
itself lists every Secret in the namespace, which an agent may not do.
"""

import gzip
import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ebbtide.agent.retry import retry
from ebbtide.agent.state import fence, history, parts, snapshot
from ebbtide.agent.state.history import History, Version
from ebbtide.agent.state.parts import Parts, PartSet, Provide
from ebbtide.agent.state.secret import IN_PARTS, PARTS_FORM, StateSecretView, check_format
from ebbtide.agent.state.snapshot import Identity
from ebbtide.common import logs
from ebbtide.common.errors import EbbtideError
from ebbtide.common.times import format_time
from ebbtide.kube.client import Kube, preconditions
from ebbtide.kube.kinds import SECRET, Ref
from ebbtide.kube.objects import Obj, digest
from ebbtide.kube.secrets import SecretView
from ebbtide.resources import names

_DESCRIPTION = "Held while it tracks resources. `ebbtide state pull` saves it, and `ebbtide state forget` deletes it."


class ClusterState:
    def __init__(self, kube: Kube, ref: Ref, holder: str, provide: Provide) -> None:
        self._kube, self.ref, self._holder = kube, ref, holder
        self.history_ref = SECRET.ref(ref.namespace, names.state_history(ref.name))
        self.parts = Parts(kube, self.ref, provide)
        #: A run alternates between two sets of parts, so that the one in use is never touched. One more is for history.
        *self._alternates, self._first = (digest(holder, time.time(), each, length=10) for each in range(3))
        self._reserved: dict[str, int] = {}
        self._has_written = False
        self._cached: tuple[PartSet | None, bytes] = None, b""

    def read(self) -> bytes:
        """Empty before the first write. A missing Secret is an error: taking it for empty would redo everything."""
        return gzip.decompress(packed) if (packed := self.read_packed()) else b""

    def read_packed(self) -> bytes:
        return self._packed(self._secret())

    def is_empty(self) -> bool:
        return self._secret().is_empty

    def history(self) -> History:
        return History.of(retry(lambda: self._kube.read(SecretView, self.ref.namespace, self.history_ref.name)))

    def read_version(self, version: Version) -> bytes:
        packed = self.parts.read(version.parts) if version.parts else self.history().inline[version.number]
        return gzip.decompress(packed)

    def take(self, unless_changed: StateSecretView | None = None) -> None:
        """Frees the Secret from garbage collection, and shuts out any earlier run. So no lock can go stale."""
        labels = {
            "tfstate": "true",
            "tfstateSecretSuffix": self.ref.name.removeprefix(names.STATE_PREFIX),
            "tfstateWorkspace": "default",
            "app.kubernetes.io/managed-by": "terraform",
        }
        annotations = {"encoding": "gzip", names.KEEP: "true", names.HOLDER: self._holder}
        annotations["kubernetes.io/description"] = _DESCRIPTION
        metadata = {"ownerReferences": None, "labels": labels, "annotations": annotations}
        if unless_changed:
            self._kube.patch(self.ref, {"metadata": metadata | preconditions(unless_changed.raw)})
        else:
            retry(lambda: self._kube.patch(self.ref, {"metadata": metadata}))

    def prepare_to_write(self) -> None:
        """A namespace that is being deleted admits no new Secret, so all that a save needs is made before the run."""
        self.hold(held=True)
        secret = self._secret()
        stored, size = secret.parts, len(secret.inline)
        if stored or size > parts.SIZE // 2:
            self._reserve(dict.fromkeys(self._alternates, (stored.parts if stored else 1) + 1))

    def write(self, state: bytes) -> None:
        packed, secret = gzip.compress(state, 6, mtime=0), self._secret()
        if not self._has_written:
            self._archive(secret, self._first, "unknown")
        data, stored = {"tfstate": packed}, None
        if len(packed) > parts.SIZE:
            stored = self._write_parts(self._free_token(secret), packed)
            data = {"tfstate": IN_PARTS, "parts": PARTS_FORM.encode(stored).encode()}
        unmoved = {names.MOVED: None} if secret.has_moved else {}
        self._patch_if_ours(unmoved | {names.FORMAT: "2" if stored else "1"}, data)
        self._has_written, self._cached = True, (stored, packed)

    def push(self, file: Path) -> None:
        """As `tofu state push` does, which however cannot read encrypted state."""
        if not snapshot.may_replace(state := file.read_bytes(), self.read()):
            raise EbbtideError(f"It is damaged, or the Secret {self.ref.name} has a newer or an unrelated state.")
        self.write(state)

    def hold(self, *, held: bool) -> None:
        """A finalizer keeps the state, and so its namespace, for as long as it is needed."""
        secret = self._secret()
        if (names.STATE_FINALIZER in secret.finalizers) == held or (held and secret.is_deleting):
            return
        if held and (stored := secret.parts):
            self.parts.hold({stored.token: stored.parts}, held=True)
        elif not held:
            self.parts.hold(self.history().sets, held=False)
        others = [each for each in secret.finalizers if each != names.STATE_FINALIZER]
        patch = {"metadata": {"finalizers": others + [names.STATE_FINALIZER] * held}}
        retry(lambda: self._kube.patch(self.ref, patch))

    def set_moved(self) -> None:
        """The state lives on in another backend. What is here stays as a backup, and holds nothing up."""
        if not self._secret().is_empty:
            self.hold(held=False)
            retry(lambda: self._kube.patch(self.ref, {"metadata": {"annotations": {names.MOVED: "true"}}}))

    def has_moved(self) -> bool:
        return self._secret().has_moved

    def last_identity(self, *, with_present: bool) -> Identity:
        """That of the newest version, if the Secret has been erased since."""
        if (secret := self._secret()).is_empty:
            return next((each.identity for each in self.history().versions[-1:]), Identity())
        return snapshot.read(self.read()).identity if with_present and not secret.has_moved else Identity()

    def release(self, *, is_needed: bool) -> None:
        """Ends a run's use of the state."""
        with _as_upkeep():
            secret = self._secret()
            if secret.holder != self._holder:
                return
            if self._has_written:
                self._archive(secret, self._free_token(secret), self._holder)
            if self._has_written or self._reserved:
                self._remove_unused_parts(secret)
            self._patch_if_ours({names.HOLDER: ""})
            if secret.is_empty:
                parts.delete_held(self._kube, self.ref)
            elif not is_needed:
                self.hold(held=False)

    def discard(self) -> None:
        """The state and all its versions."""
        self.parts.delete(self.history().sets)
        for ref in (self.history_ref, self.ref):
            parts.delete_held(self._kube, ref)

    def _archive(self, secret: StateSecretView, token: str, by: str) -> None:
        """Makes what the Secret holds the newest version, unless it is that already."""
        with _as_upkeep():
            stored, packed = secret.parts, secret.inline
            sha256 = stored.sha256 if stored else hashlib.sha256(packed).hexdigest()
            if not packed or sha256 in [each.sha256 for each in self.history().versions[-1:]]:
                return
            state = gzip.decompress(packed := self._packed(secret))
            identity = snapshot.read(state).identity
            if not stored and len(packed) > history.MAX_INLINE:
                stored = self._write_parts(token, packed)

            def add(found: History) -> None:
                if not found.versions or found.versions[-1].sha256 != sha256:
                    number = found.versions[-1].number + 1 if found.versions else 1
                    now = format_time(time.time())
                    found.versions.append(Version(number, now, by, identity, len(state), sha256, stored))
                    found.inline[number] = packed
                    found.sets = ({stored.token: stored.parts} if stored else {}) | found.sets

            history.edit(self._kube, self.history_ref, add)

    def _free_token(self, secret: StateSecretView) -> str:
        stored = secret.parts
        return next(token for token in self._alternates if not stored or token != stored.token)

    def _write_parts(self, token: str, packed: bytes) -> PartSet:
        self._reserve({token: parts.count_for(len(packed))})
        return self.parts.write(token, packed)

    def _reserve(self, sets: dict[str, int]) -> None:
        if more := {token: count for token, count in sets.items() if count > self._reserved.get(token, 0)}:
            history.edit(self._kube, self.history_ref, lambda found: found.sets.update(more))
            self.parts.need(more)
            self._reserved |= more

    def _remove_unused_parts(self, secret: StateSecretView) -> None:
        found = self.history()
        used = {each.token for each in (secret.parts, *(version.parts for version in found.versions)) if each}
        unused = {token: count for token, count in found.sets.items() if token not in used}

        def forget(later: History) -> None:
            later.sets = {token: count for token, count in later.sets.items() if token not in unused}

        if unused:
            self.parts.delete(unused)
            history.edit(self._kube, self.history_ref, forget)

    def _packed(self, secret: StateSecretView) -> bytes:
        if (stored := secret.parts) is None:
            return secret.inline
        if self._cached[0] != stored:
            self._cached = stored, self.parts.read(stored)
        return self._cached[1]

    def _patch_if_ours(self, annotations: Obj, data: dict[str, bytes] | None = None) -> None:
        patch = fence.patch(self._holder, annotations, data)
        retry(lambda: self._kube.patch(self.ref, patch))

    def _secret(self) -> StateSecretView:
        secret = StateSecretView(retry(lambda: self._kube.request("GET", self.ref.path)))
        check_format(secret, "1", "2")
        return secret


@contextmanager
def _as_upkeep() -> Iterator[None]:
    """The state is stored, so a failure here fails no run. The next one that writes makes up for it."""
    try:
        yield
    except (EbbtideError, ValueError, OSError, EOFError) as error:
        logs.failure("could not keep the state's history", error)
