"""What a workspace's runs remember outside the state: which state each ran on, and what it was creating."""

import gzip
from dataclasses import dataclass, field

from ebbtide.agent.retry import retry
from ebbtide.agent.state import fence
from ebbtide.agent.state.journal import Create, Journal
from ebbtide.agent.state.secret import check_format, decode
from ebbtide.agent.state.snapshot import Identity
from ebbtide.common.codec import Json
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import Ref
from ebbtide.kube.objects import Obj
from ebbtide.kube.secrets import SecretView
from ebbtide.resources import names


@dataclass
class Entry:
    state: Identity
    #: Where that was, in words.
    place: str
    #: The Update that last saw it.
    run: str
    #: What earlier runs may have made, and the state lacks.
    untracked: list[Create] = field(default_factory=list)
    #: Of a run that is not known to have ended.
    journal: Journal | None = field(default=None, metadata={"null": True})
    #: Of the last run that may have left a lock.
    locker: Journal | None = field(default=None, metadata={"null": True})


@dataclass(frozen=True)
class StoredRecord:
    own: str
    stacks: dict[str, Entry]


RECORD_FORM = Json(StoredRecord)


class Record:
    def __init__(self, kube: Kube, ref: Ref, holder: str) -> None:
        self._kube, self._ref, self._holder = kube, ref, holder
        #: By the name of the stack.
        self.entries: dict[str, Entry] = {}
        #: The stack that the Stack last ran, so that a new name is compared with the old one's state.
        self.own = ""
        self._saved = b""

    def take(self, *, outlives_workspace: bool) -> None:
        """Loads it, and shuts out any earlier run."""
        metadata: Obj = {"annotations": {names.HOLDER: self._holder, names.ENDED: None, names.KEEP: "true"}}
        metadata |= {"ownerReferences": None} if outlives_workspace else {}
        secret = SecretView(retry(lambda: self._kube.patch(self._ref, {"metadata": metadata})))
        check_format(secret, "1")
        if packed := secret.data.get("record"):
            found = decode(RECORD_FORM, gzip.decompress(packed), secret)
            self.own, self.entries = found.own, found.stacks

    def save(self, seconds: float = 60) -> None:
        if (text := RECORD_FORM.encode(StoredRecord(self.own, self.entries)).encode()) == self._saved:
            return
        is_open = any(each.untracked or (each.journal and each.journal.creates) for each in self.entries.values())
        annotations = {names.FORMAT: "1", names.UNTRACKED: str(is_open).lower()}
        patch = fence.patch(self._holder, annotations, {"record": gzip.compress(text, 6, mtime=0)})
        retry(lambda: self._kube.patch(self._ref, patch), seconds)
        self._saved = text
