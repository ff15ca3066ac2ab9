"""How much each node could hold, kept in memory so that admitting a pod takes no request."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from ebbtide.common import logs
from ebbtide.common.quantities import format_bytes
from ebbtide.controllers.scratch import usage
from ebbtide.controllers.scratch.measure import read_policies
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import NODE
from ebbtide.kube.objects import Obj
from ebbtide.resources.scratch import schema
from ebbtide.resources.scratch.schema import Policy

REFRESH_SECONDS = 30
# The API server waits three seconds for the webhook.
WAIT_SECONDS = 2
# However many oversized pods arrive, there is one reading at a time, with this much between their starts.
_GAP_SECONDS = 0.5


@dataclass(frozen=True)
class Misfit:
    words: str
    #: Whether a policy asks for a warning in place of a refusal.
    tolerated: bool


@dataclass(frozen=True)
class Sizes:
    """With no nodes, as after a failed reading, nothing is known and every pod fits."""

    allocatable: dict[str, int | None] = field(default_factory=dict)
    #: The node with the most, if that of every node is known.
    largest: str | None = None
    tolerant_nodes: frozenset[str] = frozenset()
    #: Any policy may stand for a pool that has no nodes yet.
    tolerant: bool = False

    @classmethod
    def of(cls, nodes: Iterable[Obj], policies: list[Policy]) -> "Sizes":
        sizes, tolerant_nodes = {}, set()
        for node in nodes:
            name, policy = node["metadata"]["name"], schema.policy_for(node, policies)
            sizes[name] = usage.allocatable(node, policy)
            if policy and policy.spec.oversized == "Warn":
                tolerant_nodes.add(name)
        largest = None if None in sizes.values() else max(sizes, key=lambda name: sizes[name] or 0, default=None)
        return cls(sizes, largest, frozenset(tolerant_nodes), any(each.spec.oversized == "Warn" for each in policies))

    def misfit(self, claim: int, node: str) -> Misfit | None:
        room = self.allocatable.get(node or self.largest or "")
        if room is None or claim <= room:
            return None
        where = f"its node, {node}," if node else f"the largest node, {self.largest},"
        words = (
            f"The pod claims {format_bytes(claim)} of local storage ({claim} bytes), "
            f"but {where} has {format_bytes(room)} allocatable ({room} bytes)."
        )
        return Misfit(words, node in self.tolerant_nodes if node else self.tolerant)


class SizeCache:
    """Goes by the wall clock, which also runs while Lambda has the process frozen."""

    def __init__(self, read: Callable[[], Sizes]) -> None:
        self._read, self._changed = read, threading.Condition()
        self._sizes: Sizes | None = None
        #: Readings are numbered from 1.
        self._begun = self._ended = self._wanted = 0
        self._began_at = 0.0
        self._reading = False

    def recent(self) -> Sizes:
        """What is at hand, while a newer reading is taken. Only the first is waited for."""
        with self._changed:
            if not self._reading and not 0 <= time.time() - self._began_at < REFRESH_SECONDS:
                self._ask()
            left = WAIT_SECONDS - (time.time() - self._began_at if self._begun else 0)
            self._changed.wait_for(lambda: self._ended, max(0, min(left, WAIT_SECONDS)))
            return self._sizes or Sizes()

    def current(self, seconds: float) -> Sizes | None:
        """A reading that began after this call, or None if there is none in time."""
        with self._changed:
            number = self._ask()
            return self._sizes if self._changed.wait_for(lambda: self._ended >= number, seconds) else None

    def _ask(self) -> int:
        self._wanted = self._begun + 1
        if not self._reading:
            self._reading = True
            threading.Thread(target=self._work, name="node sizes", daemon=True).start()
        return self._wanted

    def _work(self) -> None:
        while True:
            time.sleep(max(0, min(self._began_at + _GAP_SECONDS - time.time(), _GAP_SECONDS)))
            with self._changed:
                self._begun, self._began_at = self._begun + 1, time.time()
            sizes = self._try_read()
            with self._changed:
                self._sizes, self._ended, self._reading = sizes, self._begun, self._wanted > self._begun
                self._changed.notify_all()
                if not self._reading:
                    return

    def _try_read(self) -> Sizes | None:
        try:
            return self._read()
        except Exception as error:
            logs.lasting_failure("no pod is refused while the sizes of the nodes are unknown", error)
            return None


def read_sizes(kube: Kube) -> Sizes:
    return Sizes.of(kube.items(NODE, limit=200), read_policies(kube))
