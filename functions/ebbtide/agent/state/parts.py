"""A state that is too large for one Secret, spread over several. Only the run that a set is named after writes it."""

import hashlib
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ebbtide.agent.retry import retry
from ebbtide.common.errors import EbbtideError, TooLarge
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import SECRET, Ref
from ebbtide.kube.objects import Obj, encode_data
from ebbtide.kube.secrets import SecretView
from ebbtide.resources import names
from ebbtide.resources.update.records import MAX_PARTS

#: A Secret holds 1 MiB.
SIZE = 2**20 - 1024
#: Sees to it that the Secrets of these sets exist and may be used. It is given the count of each by its token.
Provide = Callable[[dict[str, int]], None]


class PartSet(NamedTuple):
    token: str
    parts: int
    sha256: str


def count_for(size: int) -> int:
    if (count := math.ceil(size / SIZE)) > MAX_PARTS:
        raise TooLarge(f"the state is larger than {MAX_PARTS} MiB after compression")
    return count


class Parts:
    def __init__(self, kube: Kube, state: Ref, provide: Provide) -> None:
        self._kube, self._state, self._provide = kube, state, provide
        self._provided: dict[str, int] = {}

    def need(self, sets: dict[str, int]) -> None:
        if more := {token: count for token, count in sets.items() if count > self._provided.get(token, 0)}:
            self._provide(self._provided | more)
            self._provided |= more

    def read(self, stored: PartSet) -> bytes:
        refs = self._refs({stored.token: stored.parts})
        found = [retry(partial(self._kube.read, SecretView, ref.namespace, ref.name)) for ref in refs]
        data = b"".join(secret.data.get("part", b"") for secret in found if secret)
        if hashlib.sha256(data).hexdigest() != stored.sha256:
            raise EbbtideError(
                f"a Secret {self._state.name}.{stored.token}.* is missing or damaged; see `ebbtide state history`"
            )
        return data

    def write(self, token: str, data: bytes, *, outlives_run: bool = True) -> PartSet:
        metadata: Obj = {"annotations": {names.FORMAT: "2", names.KEEP: "true"}}
        if outlives_run:  # Otherwise they go with the Update, which owns them.
            metadata |= {"ownerReferences": None, "finalizers": [names.STATE_FINALIZER]}
        count = count_for(len(data))
        for number, ref in enumerate(self._refs({token: count})):
            part = encode_data({"part": data[number * SIZE : (number + 1) * SIZE]})
            retry(partial(self._kube.patch, ref, {"metadata": metadata, "data": part}))
        return PartSet(token, count, hashlib.sha256(data).hexdigest())

    def hold(self, sets: dict[str, int], *, held: bool) -> None:
        patch = {"metadata": {"finalizers": [names.STATE_FINALIZER] * held}}
        for ref in self._refs(sets):
            _unless_gone(ref, partial(self._kube.patch, ref, patch))

    def delete(self, sets: dict[str, int]) -> None:
        for ref in self._refs(sets):
            delete_held(self._kube, ref)
        self._provided = {token: count for token, count in self._provided.items() if token not in sets}

    def _refs(self, sets: dict[str, int]) -> list[Ref]:
        self.need(sets)
        return [
            SECRET.ref(self._state.namespace, name)
            for token, count in sets.items()
            for name in names.state_parts(self._state.name, token, count)
        ]


def delete_held(kube: Kube, ref: Ref) -> None:
    _unless_gone(ref, lambda: kube.patch(ref, {"metadata": {"finalizers": None}, "data": None}))
    _unless_gone(ref, lambda: kube.request("DELETE", ref.path))


def _unless_gone(ref: Ref, request: Callable[[], Obj]) -> None:
    try:
        retry(request)
    except ApiError as error:
        if not error.is_absence_of(ref):
            raise
