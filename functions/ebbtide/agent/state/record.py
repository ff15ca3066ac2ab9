"""What a workspace's runs remember outside the state: which state each ran on, and what it was creating."""

import gzip
import json
from dataclasses import asdict, dataclass, field
from typing import Self

from ebbtide.agent.patience import patiently
from ebbtide.agent.state import fence
from ebbtide.agent.state.journal import Create, Journal
from ebbtide.agent.state.snapshot import Identity
from ebbtide.common.errors import EbbtideError
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import Ref
from ebbtide.kube.objects import Obj, annotation, secret_data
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
    #: Of a run that has not been seen to end.
    journal: Journal | None = None
    #: Of the last run that may have left a lock.
    locker: Journal | None = None

    @classmethod
    def load(cls, fields: Obj) -> Self:
        def journal(found: Obj | None) -> Journal | None:
            creates = {key: Create(**each) for key, each in found["creates"].items()} if found else {}
            return Journal(**Obj(found, creates=creates)) if found else None

        untracked = [Create(**each) for each in fields["untracked"]]
        journals = journal(fields["journal"]), journal(fields["locker"])
        return cls(Identity(**fields["state"]), fields["place"], fields["run"], untracked, *journals)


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
        secret = patiently(lambda: self._kube.patch(self._ref, {"metadata": metadata}))
        if annotation(secret, names.FORMAT) not in (None, "1"):
            raise EbbtideError(f"the Secret {self._ref.name} is from a newer release")
        if packed := secret_data(secret).get("record"):
            found = json.loads(gzip.decompress(packed))
            self.own, self.entries = found["own"], {name: Entry.load(each) for name, each in found["stacks"].items()}

    def save(self, seconds: float = 60) -> None:
        entries = {name: asdict(each) for name, each in self.entries.items()}
        if (text := json.dumps({"own": self.own, "stacks": entries}).encode()) == self._saved:
            return
        is_open = any(each.untracked or (each.journal and each.journal.creates) for each in self.entries.values())
        annotations = {names.FORMAT: "1", names.UNTRACKED: str(is_open).lower()}
        patch = fence.patch(self._holder, annotations, {"record": gzip.compress(text, 6, mtime=0)})
        patiently(lambda: self._kube.patch(self._ref, patch), seconds)
        self._saved = text
