"""The last versions of a state. They have a Secret of their own, so that they outlast an accident to the state's."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Self

from ebbtide.agent.patience import patiently
from ebbtide.agent.state.parts import PartSet
from ebbtide.agent.state.snapshot import Identity
from ebbtide.common.errors import EbbtideError
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import Ref
from ebbtide.kube.objects import Obj, annotation, encode_data, secret_data
from ebbtide.resources import names

KEPT = 10
#: So that all fit into the one Secret. A larger version is in parts.
MAX_INLINE = 100_000


@dataclass(frozen=True)
class Version:
    number: int
    time: str
    #: The Update or command that wrote it.
    by: str
    identity: Identity
    size: int
    sha256: str
    parts: PartSet | None

    @classmethod
    def load(cls, fields: Obj) -> Self:
        parts = fields["parts"] and PartSet(*fields["parts"])
        return cls(**Obj(fields, identity=Identity(**fields["identity"]), parts=parts))


@dataclass
class History:
    #: Oldest first.
    versions: list[Version] = field(default_factory=list)
    #: The versions that are not in parts, compressed, by their numbers.
    inline: dict[int, bytes] = field(default_factory=dict)
    #: Every set of parts that may exist, so that those of a killed run are found and removed.
    sets: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, secret: Obj | None) -> Self:
        if annotation(secret, names.FORMAT) not in (None, "1"):
            raise EbbtideError("the state's history is from a newer release")
        if "index" not in (data := secret_data(secret or {})):
            return cls()
        index = json.loads(data.pop("index"))
        inline = {int(key.removesuffix(".gz")): value for key, value in data.items()}
        return cls([Version.load(each) for each in index["versions"]], inline, index["sets"])

    def data(self) -> dict[str, str]:
        kept = self.versions[-KEPT:]
        index = json.dumps({"versions": [asdict(each) for each in kept], "sets": self.sets})
        inline = {f"{each.number}.gz": self.inline[each.number] for each in kept if not each.parts}
        return encode_data(inline | {"index": index.encode()})


def edit(kube: Kube, ref: Ref, change: Callable[[History], None]) -> None:
    """`change` may be called again, also on a history that has it already."""

    def attempt() -> None:
        secret = kube.request("GET", ref.path)
        change(history := History.of(secret))
        metadata = {
            "resourceVersion": secret["metadata"]["resourceVersion"],
            "ownerReferences": None,
            "annotations": {names.FORMAT: "1", names.KEEP: "true"},
        }
        data = dict.fromkeys(secret.get("data") or ()) | history.data()
        kube.patch(ref, {"metadata": metadata, "data": data})

    patiently(attempt)
