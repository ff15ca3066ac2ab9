"""A state in the cluster. One write to its Secret replaces it, whether that holds it whole or names its parts.

A state that fits has the layout of OpenTofu's `kubernetes` backend, so that plain OpenTofu can open it. That backend
itself lists every Secret in the namespace, which an agent may not do.
"""

import gzip
import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ebbtide.agent.patience import patiently
from ebbtide.agent.state import fence, history, parts, snapshot
from ebbtide.agent.state.history import History, Version
from ebbtide.agent.state.parts import Parts, PartSet, Provide
from ebbtide.agent.state.snapshot import Identity
from ebbtide.common import logs
from ebbtide.common.errors import EbbtideError
from ebbtide.common.times import format_time
from ebbtide.kube.client import Kube, preconditions
from ebbtide.kube.kinds import SECRET, Ref
from ebbtide.kube.objects import Obj, annotation, digest, finalizers, is_deleting, secret_data
from ebbtide.resources import names

# In place of the state. Whatever does not know of parts then fails, and does not take the state for empty.
_IN_PARTS = b"This state is in parts. Use `ebbtide state pull`."
_DESCRIPTION = "Held while it tracks resources. `ebbtide state pull` saves it, and `ebbtide state forget` deletes it."


class ClusterState:
    def __init__(self, kube: Kube, ref: Ref, holder: str, provide: Provide) -> None:
        self._kube, self.ref, self._holder = kube, ref, holder
        self.history_ref = SECRET.ref(ref.namespace, names.state_history(ref.name))
        self._parts = Parts(kube, self.ref, provide)
        #: A run writes its two sets of parts in turn, so that the one in use is never touched. One more is for history.
        *self._turns, self._first = (digest(holder, time.time(), each, length=10) for each in range(3))
        self._reserved: dict[str, int] = {}
        self._has_written = False
        self._cached: tuple[PartSet | None, bytes] = None, b""

    def read(self) -> bytes:
        """Empty before the first write. A missing Secret is an error: taking it for empty would redo everything."""
        packed = self._packed(self._secret())
        return gzip.decompress(packed) if packed else b""

    def history(self) -> History:
        return History.of(patiently(lambda: self._kube.get(self.history_ref)))

    def read_version(self, version: Version) -> bytes:
        packed = self._parts.read(version.parts) if version.parts else self.history().inline[version.number]
        return gzip.decompress(packed)

    def take(self, unless_changed: Obj | None = None) -> None:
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
            self._kube.patch(self.ref, {"metadata": metadata | preconditions(unless_changed)})
        else:
            patiently(lambda: self._kube.patch(self.ref, {"metadata": metadata}))

    def prepare_to_write(self) -> None:
        """A namespace that is being deleted admits no new Secret, so all that a save needs is made before the run."""
        self.hold(held=True)
        secret = self._secret()
        stored, size = _parts_of(secret), len(secret_data(secret).get("tfstate", b""))
        if stored or size > parts.SIZE // 2:
            self._reserve(dict.fromkeys(self._turns, (stored.parts if stored else 1) + 1))

    def write(self, state: bytes) -> None:
        packed, secret = gzip.compress(state, 6, mtime=0), self._secret()
        if not self._has_written:
            self._archive(secret, self._first, "unknown")
        data, stored = {"tfstate": packed}, None
        if len(packed) > parts.SIZE:
            stored = self._write_parts(self._free_turn(secret), packed)
            data = {"tfstate": _IN_PARTS, "parts": json.dumps(stored).encode()}
        unmoved = {names.MOVED: None} if annotation(secret, names.MOVED) else {}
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
        if (names.STATE_FINALIZER in finalizers(secret)) == held or (held and is_deleting(secret)):
            return
        if held and (stored := _parts_of(secret)):
            self._parts.hold({stored.token: stored.parts}, held=True)
        elif not held:
            self._parts.hold(self.history().sets, held=False)
        others = [each for each in finalizers(secret) if each != names.STATE_FINALIZER]
        patch = {"metadata": {"finalizers": others + [names.STATE_FINALIZER] * held}}
        patiently(lambda: self._kube.patch(self.ref, patch))

    def note_move(self) -> None:
        """The state lives on in another backend. What is here stays as a backup, and holds nothing up."""
        if self._secret().get("data"):
            self.hold(held=False)
            patiently(lambda: self._kube.patch(self.ref, {"metadata": {"annotations": {names.MOVED: "true"}}}))

    def has_moved(self) -> bool:
        return annotation(self._secret(), names.MOVED) is not None

    def last_identity(self, *, with_present: bool) -> Identity:
        """That of the newest version, if the Secret has been erased since."""
        if not (secret := self._secret()).get("data"):
            return next((each.identity for each in self.history().versions[-1:]), Identity())
        return (
            snapshot.read(self.read()).identity if with_present and not annotation(secret, names.MOVED) else Identity()
        )

    def settle(self, *, is_needed: bool) -> None:
        """Ends a run's use of the state."""
        with _as_upkeep():
            secret = self._secret()
            if annotation(secret, names.HOLDER) != self._holder:
                return
            if self._has_written:
                self._archive(secret, self._free_turn(secret), self._holder)
            if self._has_written or self._reserved:
                self._remove_unused_parts(secret)
            self._patch_if_ours({names.HOLDER: ""})
            if not secret.get("data"):
                parts.delete_held(self._kube, self.ref)
            elif not is_needed:
                self.hold(held=False)

    def discard(self) -> None:
        """The state and all its versions."""
        self._parts.delete(self.history().sets)
        for ref in (self.history_ref, self.ref):
            parts.delete_held(self._kube, ref)

    def _archive(self, secret: Obj, token: str, by: str) -> None:
        """Makes what the Secret holds the newest version, unless it is that already."""
        with _as_upkeep():
            stored, packed = _parts_of(secret), secret_data(secret).get("tfstate", b"")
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

    def _free_turn(self, secret: Obj) -> str:
        stored = _parts_of(secret)
        return next(token for token in self._turns if not stored or token != stored.token)

    def _write_parts(self, token: str, packed: bytes) -> PartSet:
        self._reserve({token: parts.count_for(len(packed))})
        return self._parts.write(token, packed)

    def _reserve(self, sets: dict[str, int]) -> None:
        if more := {token: count for token, count in sets.items() if count > self._reserved.get(token, 0)}:
            history.edit(self._kube, self.history_ref, lambda found: found.sets.update(more))
            self._parts.need(more)
            self._reserved |= more

    def _remove_unused_parts(self, secret: Obj) -> None:
        found = self.history()
        used = {each.token for each in (_parts_of(secret), *(version.parts for version in found.versions)) if each}
        unused = {token: count for token, count in found.sets.items() if token not in used}

        def forget(later: History) -> None:
            later.sets = {token: count for token, count in later.sets.items() if token not in unused}

        if unused:
            self._parts.delete(unused)
            history.edit(self._kube, self.history_ref, forget)

    def _packed(self, secret: Obj) -> bytes:
        if (stored := _parts_of(secret)) is None:
            return secret_data(secret).get("tfstate", b"")
        if self._cached[0] != stored:
            self._cached = stored, self._parts.read(stored)
        return self._cached[1]

    def _patch_if_ours(self, annotations: Obj, data: dict[str, bytes] | None = None) -> None:
        patch = fence.patch(self._holder, annotations, data)
        patiently(lambda: self._kube.patch(self.ref, patch))

    def _secret(self) -> Obj:
        secret = patiently(lambda: self._kube.request("GET", self.ref.path))
        if annotation(secret, names.FORMAT) not in (None, "1", "2"):
            raise EbbtideError(f"the Secret {self.ref.name} is from a newer release")
        return secret


def _parts_of(secret: Obj) -> PartSet | None:
    data = secret_data(secret)
    return PartSet(*json.loads(data["parts"])) if data.get("tfstate") == _IN_PARTS else None


@contextmanager
def _as_upkeep() -> Iterator[None]:
    """The state is stored, so a failure here fails no run. The next one that writes makes up for it."""
    try:
        yield
    except (EbbtideError, ValueError, OSError, EOFError) as error:
        logs.failure("could not keep the state's history", error)
