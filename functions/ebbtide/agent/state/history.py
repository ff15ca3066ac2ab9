"""The last versions of a state. They have a Secret of their own, so that they outlast an accident to the state's."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from ebbtide.agent.retry import retry
from ebbtide.agent.state.parts import PartSet
from ebbtide.agent.state.secret import check_format, decode
from ebbtide.agent.state.snapshot import Identity
from ebbtide.common.codec import Json
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import Ref
from ebbtide.kube.objects import encode_data
from ebbtide.kube.secrets import SecretView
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


@dataclass(frozen=True)
class Index:
    versions: list[Version]
    sets: dict[str, int]


INDEX_FORM = Json(Index)


@dataclass
class History:
    #: Oldest first.
    versions: list[Version] = field(default_factory=list)
    #: The versions that are not in parts, compressed, by their numbers.
    inline: dict[int, bytes] = field(default_factory=dict)
    #: Every set of parts that may exist, so that those of a killed run are found and removed.
    sets: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, secret: SecretView | None) -> Self:
        if secret is None:
            return cls()
        check_format(secret, "1")
        if "index" not in (data := secret.data):
            return cls()
        index = decode(INDEX_FORM, data.pop("index"), secret)
        inline = {int(key.removesuffix(".gz")): value for key, value in data.items()}
        return cls(index.versions, inline, index.sets)

    def data(self) -> dict[str, str]:
        kept = self.versions[-KEPT:]
        index = INDEX_FORM.encode(Index(kept, self.sets))
        inline = {f"{each.number}.gz": self.inline[each.number] for each in kept if not each.parts}
        return encode_data(inline | {"index": index.encode()})


def edit(kube: Kube, ref: Ref, change: Callable[[History], None]) -> None:
    """`change` may be called again, also on a history that has it already."""

    def attempt() -> None:
        secret = SecretView(kube.request("GET", ref.path))
        change(history := History.of(secret))
        metadata = {
            "resourceVersion": secret.resource_version,
            "ownerReferences": None,
            "annotations": {names.FORMAT: "1", names.KEEP: "true"},
        }
        data = dict.fromkeys(secret.data) | history.data()
        kube.patch(ref, {"metadata": metadata, "data": data})

    retry(attempt)
