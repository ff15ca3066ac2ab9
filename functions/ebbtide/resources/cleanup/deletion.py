"""The Deletion kind: what cleanup deleted, with an encrypted copy. Its record is metadata, so lists stay small."""

from dataclasses import dataclass
from functools import cached_property

from pydantic import Field

from ebbtide.common.codec import Json
from ebbtide.common.model import Model
from ebbtide.kube.kinds import Kind
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import DELETION


class DeletionSpec(Model):
    copy_text: str = Field(alias="copy")
    """The manifests, compressed and encrypted. Only `ebbtide gc restore` reads them."""


@dataclass(frozen=True)
class Subject:
    api_version: str
    kind: str
    plural: str
    namespace: str
    name: str
    uid: str

    @property
    def as_kind(self) -> Kind:
        return Kind(self.api_version, self.kind, self.plural, bool(self.namespace), discovered=True)

    def __str__(self) -> str:
        return "/".join(filter(None, (self.kind, self.namespace, self.name)))


@dataclass(frozen=True)
class DeletionRecord:
    at: float
    policy: str
    pass_id: str
    by: str
    reason: str
    subject: Subject
    #: How many other objects went with it.
    dependents: int
    #: What counts against the budget, in bytes.
    size: int
    #: How many Deletions hold the copy. The further ones are named after this one, and have no record.
    parts: int
    #: For a Stack that was destroyed so that its namespace could go: the UID of what the policy matched.
    precedes: str | None = None


RECORD_FORM = Json(DeletionRecord, format=1)


@dataclass(frozen=True)
class DeletionView(View):
    kind: Kind = DELETION

    @cached_property
    def record(self) -> DeletionRecord | None:
        return RECORD_FORM.read(self.annotations.get(names.DELETION))

    @property
    def expires_at(self) -> int:
        return int(self.labels[names.EXPIRES])

    @property
    def copy(self) -> str:
        return str(self.spec["copy"])


def part_name(deletion: str, number: int) -> str:
    return f"{deletion}-{number}" if number else deletion
